; dpverify proofs, format 2
; dpoUpdate/results-kept: what `update` wrote for each owned coordinate and shared word stands in `owned`, `shared`
;   and `parameters`.
; For k 1.., owners 1.., and any role, q, shared, s and samples.
; Rests on dpoUpdate/in-bounds.
(set-logic ALL)

; g=0 p=0, g=1 p=0: parameters[c], which is parameter c, holds the right word
(push 1)
(declare-sort Word 0)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c. () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c. owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= c. (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c.))))
(declare-fun $p1 () Int) ; k * q
(declare-fun |out update| (Int Int) Word)
(declare-fun |old update| (Int Int) Word)
(declare-fun |old parameters| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p1 0)) (or (>= 0 q) (>= $p1 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p1)) (or (>= q 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ q $p1)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c. 0))
(assert (>= k (+ c. 1)))
(assert (= $r0 role))
(assert (not (= (ite (and (>= c. 0) (>= k (+ c. 1))) (ite (and (>= c. 0) (>= (+ $p1 shared (* 2 k)) c.)) (|out update| 0 c.) (|old update| 0 c.)) (|old parameters| 0 c.)) (|out update| 0 c.))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0, g=1 p=0: owned[(row*div((owners + k - 1), owners) + div(c, owners))], which is row row of coordinate c,
;   holds the right word
(push 1)
(declare-sort Word 0)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c. () Int)
(declare-fun row. () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c. owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= c. (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c.))))
(declare-fun |out update| (Int Int) Word)
(declare-fun $p1 () Int) ; k * row.
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p2 () Int) ; $q1 * owners
(assert (= last1 (+ $p2 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p3 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p3 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun $p4 () Int) ; $q2 * row.
(declare-fun $p5 () Int) ; $q2 * last2
(define-fun $t34 () Bool (= (+ $q0 $p4) (+ $q1 $p5)))
(declare-fun $p6 () Int) ; k * last2
(declare-fun $p7 () Int) ; k * q
(declare-fun |old update| (Int Int) Word)
(declare-fun |old owned| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p2 0)) (or (>= 0 $q1) (>= $p2 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p2)) (or (>= $q1 0) (>= 0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p3 0)) (or (>= 0 $q2) (>= $p3 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p3)) (or (>= $q2 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p2 $p0)) (or (>= $q0 $q1) (>= $p2 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p2)) (or (>= $q1 $q0) (>= $p0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p3 $p0)) (or (>= $q0 $q2) (>= $p3 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q2 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p3 $p2)) (or (>= $q1 $q2) (>= $p3 (+ $p2 owners))) (or (>= $q2 (+ $q1 1)) (>= $p2 $p3)) (or (>= $q2 $q1) (>= $p2 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row. 1)) (>= $p1 0)) (or (>= 0 row.) (>= $p1 (+ 0 k))) (or (>= row. (+ 0 1)) (>= 0 $p1)) (or (>= row. 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p6 0)) (or (>= 0 last2) (>= $p6 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p6)) (or (>= last2 0) (>= 0 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p7 0)) (or (>= 0 q) (>= $p7 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p7)) (or (>= q 0) (>= 0 (+ k $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row. (+ last2 1)) (>= $p6 $p1)) (or (>= row. last2) (>= $p6 (+ $p1 k))) (or (>= last2 (+ row. 1)) (>= $p1 $p6)) (or (>= last2 row.) (>= $p1 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row. (+ q 1)) (>= $p7 $p1)) (or (>= row. q) (>= $p7 (+ $p1 k))) (or (>= q (+ row. 1)) (>= $p1 $p7)) (or (>= q row.) (>= $p1 (+ k $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p7 $p6)) (or (>= last2 q) (>= $p7 (+ $p6 k))) (or (>= q (+ last2 1)) (>= $p6 $p7)) (or (>= q last2) (>= $p6 (+ k $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 row.))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ row. $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ $q2 1)) (>= $p4 0)) (or (>= 0 $q2) (>= $p4 (+ 0 row.))) (or (>= $q2 (+ 0 1)) (>= 0 $p4)) (or (>= $q2 0) (>= 0 (+ row. $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= k (+ $q2 1)) (>= $p4 $p1)) (or (>= k $q2) (>= $p4 (+ $p1 row.))) (or (>= $q2 (+ k 1)) (>= $p1 $p4)) (or (>= $q2 k) (>= $p1 (+ row. $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p2 0)) (or (>= 0 owners) (>= $p2 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p2)) (or (>= owners 0) (>= 0 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q2 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ row. 1)) (>= $p4 0)) (or (>= 0 row.) (>= $p4 (+ 0 $q2))) (or (>= row. (+ 0 1)) (>= 0 $p4)) (or (>= row. 0) (>= 0 (+ $q2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ row. 1)) (>= $p4 $p3)) (or (>= owners row.) (>= $p4 (+ $p3 $q2))) (or (>= row. (+ owners 1)) (>= $p3 $p4)) (or (>= row. owners) (>= $p3 (+ $q2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p5 $p3)) (or (>= owners last2) (>= $p5 (+ $p3 $q2))) (or (>= last2 (+ owners 1)) (>= $p3 $p5)) (or (>= last2 owners) (>= $p3 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= row. (+ last2 1)) (>= $p5 $p4)) (or (>= row. last2) (>= $p5 (+ $p4 $q2))) (or (>= last2 (+ row. 1)) (>= $p4 $p5)) (or (>= last2 row.) (>= $p4 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p6 0)) (or (>= 0 k) (>= $p6 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p6)) (or (>= k 0) (>= 0 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= $q2 (+ k 1)) (>= $p6 $p5)) (or (>= $q2 k) (>= $p6 (+ $p5 last2))) (or (>= k (+ $q2 1)) (>= $p5 $p6)) (or (>= k $q2) (>= $p5 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p7 0)) (or (>= 0 k) (>= $p7 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p7)) (or (>= k 0) (>= 0 (+ q $p7)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c. 0))
(assert (>= k (+ c. 1)))
(assert (>= row. 0))
(assert (>= q (+ row. 1)))
(assert (= $r0 role))
(assert (not (= (|out update| 0 (+ k $p1 c.)) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) $t34) (ite (and (>= (+ last1 k $p6) 0) (>= (+ $p7 shared k) (+ last1 $p6))) (|out update| 0 (+ last1 k $p6)) (|old update| 0 (+ last1 k $p6))) (|old owned| 0 (+ $q0 $p4))))))
(assert (or (not (and (>= c. 0) (>= k (+ c. 1)) (>= row. 0) (>= q (+ row. 1)) (= $r0 role))) (and (>= last1 c.) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) $t34)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: shared[i], which is shared word i, holds the right word
(push 1)
(declare-sort Word 0)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun i. () Int)
(declare-fun $p0 () Int) ; k * q
(declare-fun |out update| (Int Int) Word)
(define-fun $t11 () Word (|out update| 0 (+ $p0 k i.)))
(declare-fun |old update| (Int Int) Word)
(declare-fun |old shared| (Int Int) Word)
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p0 0)) (or (>= 0 q) (>= $p0 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p0)) (or (>= q 0) (>= 0 (+ k $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p0 0)) (or (>= 0 k) (>= $p0 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p0)) (or (>= k 0) (>= 0 (+ q $p0)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= i. 0))
(assert (>= shared (+ i. 1)))
(assert (not (= (ite (and (>= i. 0) (>= shared (+ i. 1))) (ite (and (>= (+ $p0 k i.) 0) (>= (+ shared k) i.)) $t11 (|old update| 0 (+ $p0 k i.))) (|old shared| 0 i.)) $t11)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=1, g=1 p=1: owned[(row*div((owners + k - 1), owners) + div(c, owners))], which is row row of coordinate c,
;   holds the right word
(push 1)
(declare-sort Word 0)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c. () Int)
(declare-fun row. () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c. owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= c. (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c.))))
(declare-fun |out update| (Int Int) Word)
(declare-fun $p1 () Int) ; k * row.
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p2 () Int) ; $q1 * owners
(assert (= last1 (+ $p2 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p3 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p3 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun $p4 () Int) ; $q2 * row.
(declare-fun $p5 () Int) ; $q2 * last2
(define-fun $t34 () Bool (= (+ $q0 $p4) (+ $q1 $p5)))
(declare-fun $p6 () Int) ; k * last2
(declare-fun $p7 () Int) ; k * q
(declare-fun |old update| (Int Int) Word)
(declare-fun |old owned| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p2 0)) (or (>= 0 $q1) (>= $p2 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p2)) (or (>= $q1 0) (>= 0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p3 0)) (or (>= 0 $q2) (>= $p3 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p3)) (or (>= $q2 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p2 $p0)) (or (>= $q0 $q1) (>= $p2 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p2)) (or (>= $q1 $q0) (>= $p0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p3 $p0)) (or (>= $q0 $q2) (>= $p3 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q2 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p3 $p2)) (or (>= $q1 $q2) (>= $p3 (+ $p2 owners))) (or (>= $q2 (+ $q1 1)) (>= $p2 $p3)) (or (>= $q2 $q1) (>= $p2 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row. 1)) (>= $p1 0)) (or (>= 0 row.) (>= $p1 (+ 0 k))) (or (>= row. (+ 0 1)) (>= 0 $p1)) (or (>= row. 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p6 0)) (or (>= 0 last2) (>= $p6 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p6)) (or (>= last2 0) (>= 0 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p7 0)) (or (>= 0 q) (>= $p7 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p7)) (or (>= q 0) (>= 0 (+ k $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row. (+ last2 1)) (>= $p6 $p1)) (or (>= row. last2) (>= $p6 (+ $p1 k))) (or (>= last2 (+ row. 1)) (>= $p1 $p6)) (or (>= last2 row.) (>= $p1 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row. (+ q 1)) (>= $p7 $p1)) (or (>= row. q) (>= $p7 (+ $p1 k))) (or (>= q (+ row. 1)) (>= $p1 $p7)) (or (>= q row.) (>= $p1 (+ k $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p7 $p6)) (or (>= last2 q) (>= $p7 (+ $p6 k))) (or (>= q (+ last2 1)) (>= $p6 $p7)) (or (>= q last2) (>= $p6 (+ k $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 row.))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ row. $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ $q2 1)) (>= $p4 0)) (or (>= 0 $q2) (>= $p4 (+ 0 row.))) (or (>= $q2 (+ 0 1)) (>= 0 $p4)) (or (>= $q2 0) (>= 0 (+ row. $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= k (+ $q2 1)) (>= $p4 $p1)) (or (>= k $q2) (>= $p4 (+ $p1 row.))) (or (>= $q2 (+ k 1)) (>= $p1 $p4)) (or (>= $q2 k) (>= $p1 (+ row. $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p2 0)) (or (>= 0 owners) (>= $p2 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p2)) (or (>= owners 0) (>= 0 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q2 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ row. 1)) (>= $p4 0)) (or (>= 0 row.) (>= $p4 (+ 0 $q2))) (or (>= row. (+ 0 1)) (>= 0 $p4)) (or (>= row. 0) (>= 0 (+ $q2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ row. 1)) (>= $p4 $p3)) (or (>= owners row.) (>= $p4 (+ $p3 $q2))) (or (>= row. (+ owners 1)) (>= $p3 $p4)) (or (>= row. owners) (>= $p3 (+ $q2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p5 $p3)) (or (>= owners last2) (>= $p5 (+ $p3 $q2))) (or (>= last2 (+ owners 1)) (>= $p3 $p5)) (or (>= last2 owners) (>= $p3 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= row. (+ last2 1)) (>= $p5 $p4)) (or (>= row. last2) (>= $p5 (+ $p4 $q2))) (or (>= last2 (+ row. 1)) (>= $p4 $p5)) (or (>= last2 row.) (>= $p4 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p6 0)) (or (>= 0 k) (>= $p6 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p6)) (or (>= k 0) (>= 0 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= $q2 (+ k 1)) (>= $p6 $p5)) (or (>= $q2 k) (>= $p6 (+ $p5 last2))) (or (>= k (+ $q2 1)) (>= $p5 $p6)) (or (>= k $q2) (>= $p5 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p7 0)) (or (>= 0 k) (>= $p7 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p7)) (or (>= k 0) (>= 0 (+ q $p7)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c. 0))
(assert (>= k (+ c. 1)))
(assert (>= row. 0))
(assert (>= q row.))
(assert (= $r0 role))
(assert (not (= (|out update| 0 (+ $p1 c.)) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q last2) $t34) (ite (and (>= (+ last1 $p6) 0) (>= (+ $p7 shared (* 2 k)) (+ last1 $p6))) (|out update| 0 (+ last1 $p6)) (|old update| 0 (+ last1 $p6))) (|old owned| 0 (+ $q0 $p4))))))
(assert (or (not (and (>= c. 0) (>= k (+ c. 1)) (>= row. 0) (>= q row.) (= $r0 role))) (and (>= last1 c.) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q last2) $t34)))
(set-info :status unsat)
(check-sat)
(pop 1)

; its assumptions can be met
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun g () Int)
(declare-fun p () Int)
(declare-fun c () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c owners
(assert (=> (> owners 0) (and (= $q0 (div c owners)) (= $r0 (mod c owners)))))
(assert (=> (< owners 0) (and (= $q0 (div (- c) (- owners))) (= $r0 (- (mod (- c) (- owners)))))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c))))
(declare-fun row () Int)
(declare-fun i () Int)
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= g 0))
(assert (>= 1 g))
(assert (>= p 0))
(assert (>= 1 p))
(assert (or (and (>= c 0) (>= k (+ c 1)) (= $r0 role) (= p 0)) (and (>= c 0) (>= k (+ c 1)) (>= row 0) (>= (+ q p) (+ row 1)) (= $r0 role)) (and (>= i 0) (>= shared (+ i 1)))))
(assert (= c 0))
(assert (= g 1))
(assert (= i 0))
(assert (= k 1))
(assert (= owners 1))
(assert (= p 1))
(assert (= q 1))
(assert (= role 0))
(assert (= row 0))
(assert (= s 0))
(assert (= samples 0))
(assert (= shared 1))
(set-info :status sat)
(check-sat)
(pop 1)
