; dpverify proofs, format 2
; dpoUpdate/frame-holds-inputs: `update` runs once, with each owned coordinate's words and mean, the shared words and
;   the rate in its frame.
; For k 1.., owners 1.., and any role, q, shared, s and samples.
; Rests on dpoUpdate/in-bounds.
(set-logic ALL)

; The failure of each of these simplifies to false:
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: `update` runs 1 times
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: when `update` runs, update[(q*k + shared + 2*k)], which is the rate, holds the
;   right word
(push 1)
(assert false)
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0: when `update` runs, update[(q*k + shared + k + c)], which is the mean of coordinate c, holds the right word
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
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p1 () Int) ; $q1 * owners
(assert (= last1 (+ $p1 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p2 () Int) ; k * last2
(declare-fun $p3 () Int) ; k * q
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p4 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p4 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p5 () Int) ; $q2 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old parameters| (Int Int) Word)
(declare-fun |old sum.result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(define-fun $t39 () Word (divide (|old sum.result| 0 c.) (|old sum.result| 0 k)))
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p1 0)) (or (>= 0 $q1) (>= $p1 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p1)) (or (>= $q1 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p4 0)) (or (>= 0 $q2) (>= $p4 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p4)) (or (>= $q2 0) (>= 0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p1 $p0)) (or (>= $q0 $q1) (>= $p1 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p1)) (or (>= $q1 $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p4 $p0)) (or (>= $q0 $q2) (>= $p4 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p4)) (or (>= $q2 $q0) (>= $p0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p4 $p1)) (or (>= $q1 $q2) (>= $p4 (+ $p1 owners))) (or (>= $q2 (+ $q1 1)) (>= $p1 $p4)) (or (>= $q2 $q1) (>= $p1 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ $q1 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p2 0)) (or (>= 0 last2) (>= $p2 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p2)) (or (>= last2 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p3 0)) (or (>= 0 q) (>= $p3 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p3)) (or (>= q 0) (>= 0 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p3 $p2)) (or (>= last2 q) (>= $p3 (+ $p2 k))) (or (>= q (+ last2 1)) (>= $p2 $p3)) (or (>= q last2) (>= $p2 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ last2 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q2 1)) (>= $p5 $p2)) (or (>= k $q2) (>= $p5 (+ $p2 last2))) (or (>= $q2 (+ k 1)) (>= $p2 $p5)) (or (>= $q2 k) (>= $p2 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p3 0)) (or (>= 0 k) (>= $p3 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p3)) (or (>= k 0) (>= 0 (+ q $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p4 0)) (or (>= 0 owners) (>= $p4 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p4)) (or (>= owners 0) (>= 0 (+ $q2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p5 $p4)) (or (>= owners last2) (>= $p5 (+ $p4 $q2))) (or (>= last2 (+ owners 1)) (>= $p4 $p5)) (or (>= last2 owners) (>= $p4 (+ $q2 $p5)))))) ; lemma ordered-products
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
(assert (not (= (ite (= k c.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) (= (+ last1 $p2) (+ $p3 shared c.))) (|old owned| 0 (+ $q1 $p5)) (ite (and (>= (+ shared c.) 0) (>= 0 (+ c. 1))) (|old shared| 0 (+ shared c.)) (ite (and (>= (+ $p3 shared k c.) 0) (>= 0 (+ $p3 shared c. 1))) (|old parameters| 0 (+ $p3 shared k c.)) (ite (and (>= c. 0) (>= k (+ c. 1))) $t39 (|old update| 0 (+ $p3 shared k c.))))))) $t39)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0: when `update` runs, update[c], which is parameter c, holds the right word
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
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p2 () Int) ; $q1 * owners
(assert (= last1 (+ $p2 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p3 () Int) ; k * last2
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p4 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p4 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p5 () Int) ; $q2 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old parameters| (Int Int) Word)
(declare-fun |old sum.result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p2 0)) (or (>= 0 $q1) (>= $p2 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p2)) (or (>= $q1 0) (>= 0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p4 0)) (or (>= 0 $q2) (>= $p4 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p4)) (or (>= $q2 0) (>= 0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p2 $p0)) (or (>= $q0 $q1) (>= $p2 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p2)) (or (>= $q1 $q0) (>= $p0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p4 $p0)) (or (>= $q0 $q2) (>= $p4 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p4)) (or (>= $q2 $q0) (>= $p0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p4 $p2)) (or (>= $q1 $q2) (>= $p4 (+ $p2 owners))) (or (>= $q2 (+ $q1 1)) (>= $p2 $p4)) (or (>= $q2 $q1) (>= $p2 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p1 0)) (or (>= 0 q) (>= $p1 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p1)) (or (>= q 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p3 0)) (or (>= 0 last2) (>= $p3 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p3)) (or (>= last2 0) (>= 0 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ last2 1)) (>= $p3 $p1)) (or (>= q last2) (>= $p3 (+ $p1 k))) (or (>= last2 (+ q 1)) (>= $p1 $p3)) (or (>= last2 q) (>= $p1 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ q $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p2 0)) (or (>= 0 owners) (>= $p2 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p2)) (or (>= owners 0) (>= 0 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p3 0)) (or (>= 0 k) (>= $p3 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p3)) (or (>= k 0) (>= 0 (+ last2 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q2 1)) (>= $p5 $p3)) (or (>= k $q2) (>= $p5 (+ $p3 last2))) (or (>= $q2 (+ k 1)) (>= $p3 $p5)) (or (>= $q2 k) (>= $p3 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p4 0)) (or (>= 0 owners) (>= $p4 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p4)) (or (>= owners 0) (>= 0 (+ $q2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p5 $p4)) (or (>= owners last2) (>= $p5 (+ $p4 $q2))) (or (>= last2 (+ owners 1)) (>= $p4 $p5)) (or (>= last2 owners) (>= $p4 (+ $q2 $p5)))))) ; lemma ordered-products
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
(assert (not (= (ite (= (+ $p1 shared (* 2 k)) c.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) (= (+ last1 k $p3) c.)) (|old owned| 0 (+ $q1 $p5)) (ite (and (>= c. (+ $p1 k)) (>= (+ $p1 shared k) (+ c. 1))) (|old shared| 0 (+ (* (- 1) $p1) (* (- 1) k) c.)) (ite (and (>= c. 0) (>= k (+ c. 1))) (|old parameters| 0 c.) (ite (and (>= c. (+ $p1 shared k)) (>= (+ $p1 shared (* 2 k)) (+ c. 1))) (divide (|old sum.result| 0 (+ (* (- 1) $p1) (* (- 1) shared) (* (- 1) k) c.)) (|old sum.result| 0 k)) (|old update| 0 c.)))))) (|old parameters| 0 c.))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0: when `update` runs, update[(row*k + k - k*p + c)], which is row row of coordinate c, holds the right word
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
(declare-fun $p1 () Int) ; k * q
(declare-fun $p2 () Int) ; k * row.
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= last1 (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p4 () Int) ; k * last2
(define-fun $t29 () Bool (= (+ last1 $p4) (+ $p2 c.)))
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p5 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p5 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p6 () Int) ; $q2 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old parameters| (Int Int) Word)
(declare-fun |old sum.result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(declare-fun $p7 () Int) ; $q2 * row.
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p5 $p0)) (or (>= $q0 $q2) (>= $p5 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p5)) (or (>= $q2 $q0) (>= $p0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p5 $p3)) (or (>= $q1 $q2) (>= $p5 (+ $p3 owners))) (or (>= $q2 (+ $q1 1)) (>= $p3 $p5)) (or (>= $q2 $q1) (>= $p3 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p1 0)) (or (>= 0 q) (>= $p1 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p1)) (or (>= q 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row. 1)) (>= $p2 0)) (or (>= 0 row.) (>= $p2 (+ 0 k))) (or (>= row. (+ 0 1)) (>= 0 $p2)) (or (>= row. 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p4 0)) (or (>= 0 last2) (>= $p4 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p4)) (or (>= last2 0) (>= 0 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ row. 1)) (>= $p2 $p1)) (or (>= q row.) (>= $p2 (+ $p1 k))) (or (>= row. (+ q 1)) (>= $p1 $p2)) (or (>= row. q) (>= $p1 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ last2 1)) (>= $p4 $p1)) (or (>= q last2) (>= $p4 (+ $p1 k))) (or (>= last2 (+ q 1)) (>= $p1 $p4)) (or (>= last2 q) (>= $p1 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row. (+ last2 1)) (>= $p4 $p2)) (or (>= row. last2) (>= $p4 (+ $p2 k))) (or (>= last2 (+ row. 1)) (>= $p2 $p4)) (or (>= last2 row.) (>= $p2 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ q $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 row.))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ row. $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ $q2 1)) (>= $p7 0)) (or (>= 0 $q2) (>= $p7 (+ 0 row.))) (or (>= $q2 (+ 0 1)) (>= 0 $p7)) (or (>= $q2 0) (>= 0 (+ row. $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= k (+ $q2 1)) (>= $p7 $p2)) (or (>= k $q2) (>= $p7 (+ $p2 row.))) (or (>= $q2 (+ k 1)) (>= $p2 $p7)) (or (>= $q2 k) (>= $p2 (+ row. $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p4 0)) (or (>= 0 k) (>= $p4 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p4)) (or (>= k 0) (>= 0 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p6 0)) (or (>= 0 $q2) (>= $p6 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p6)) (or (>= $q2 0) (>= 0 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q2 1)) (>= $p6 $p4)) (or (>= k $q2) (>= $p6 (+ $p4 last2))) (or (>= $q2 (+ k 1)) (>= $p4 $p6)) (or (>= $q2 k) (>= $p4 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p5 0)) (or (>= 0 owners) (>= $p5 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p5)) (or (>= owners 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p6 0)) (or (>= 0 last2) (>= $p6 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p6)) (or (>= last2 0) (>= 0 (+ $q2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ row. 1)) (>= $p7 0)) (or (>= 0 row.) (>= $p7 (+ 0 $q2))) (or (>= row. (+ 0 1)) (>= 0 $p7)) (or (>= row. 0) (>= 0 (+ $q2 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p6 $p5)) (or (>= owners last2) (>= $p6 (+ $p5 $q2))) (or (>= last2 (+ owners 1)) (>= $p5 $p6)) (or (>= last2 owners) (>= $p5 (+ $q2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ row. 1)) (>= $p7 $p5)) (or (>= owners row.) (>= $p7 (+ $p5 $q2))) (or (>= row. (+ owners 1)) (>= $p5 $p7)) (or (>= row. owners) (>= $p5 (+ $q2 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= last2 (+ row. 1)) (>= $p7 $p6)) (or (>= last2 row.) (>= $p7 (+ $p6 $q2))) (or (>= row. (+ last2 1)) (>= $p6 $p7)) (or (>= row. last2) (>= $p6 (+ $q2 $p7)))))) ; lemma ordered-products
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
(assert (not (= (ite (= (+ $p1 shared k) (+ $p2 c.)) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) $t29) (|old owned| 0 (+ $q1 $p6)) (ite (and (>= (+ $p2 c.) $p1) (>= (+ $p1 shared) (+ $p2 c. 1))) (|old shared| 0 (+ (* (- 1) $p1) $p2 c.)) (ite (and (>= (+ k $p2 c.) 0) (>= 0 (+ $p2 c. 1))) (|old parameters| 0 (+ k $p2 c.)) (ite (and (>= (+ $p2 c.) (+ $p1 shared)) (>= (+ $p1 shared k) (+ $p2 c. 1))) (divide (|old sum.result| 0 (+ (* (- 1) $p1) (* (- 1) shared) $p2 c.)) (|old sum.result| 0 k)) (|old update| 0 (+ k $p2 c.))))))) (|old owned| 0 (+ $q0 $p7)))))
(assert (or (not (and (>= c. 0) (>= k (+ c. 1)) (>= row. 0) (>= q (+ row. 1)) (= $r0 role))) (and (>= last1 c.) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) $t29)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0: when `update` runs, update[(q*k + i + k)], which is shared word i, holds the right word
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
(declare-fun |old shared| (Int Int) Word)
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod last1 owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= last1 (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 last1))))
(declare-fun last2 () Int)
(declare-fun $p1 () Int) ; k * last2
(declare-fun $p2 () Int) ; k * q
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p4 () Int) ; $q1 * last2
(declare-fun |old parameters| (Int Int) Word)
(declare-fun |old sum.result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p1 0)) (or (>= 0 last2) (>= $p1 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p1)) (or (>= last2 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p2 0)) (or (>= 0 q) (>= $p2 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p2)) (or (>= q 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p2 $p1)) (or (>= last2 q) (>= $p2 (+ $p1 k))) (or (>= q (+ last2 1)) (>= $p1 $p2)) (or (>= q last2) (>= $p1 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ last2 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q1 1)) (>= $p4 0)) (or (>= 0 $q1) (>= $p4 (+ 0 last2))) (or (>= $q1 (+ 0 1)) (>= 0 $p4)) (or (>= $q1 0) (>= 0 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q1 1)) (>= $p4 $p1)) (or (>= k $q1) (>= $p4 (+ $p1 last2))) (or (>= $q1 (+ k 1)) (>= $p1 $p4)) (or (>= $q1 k) (>= $p1 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ q $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ last2 1)) (>= $p4 0)) (or (>= 0 last2) (>= $p4 (+ 0 $q1))) (or (>= last2 (+ 0 1)) (>= 0 $p4)) (or (>= last2 0) (>= 0 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ last2 1)) (>= $p4 $p3)) (or (>= owners last2) (>= $p4 (+ $p3 $q1))) (or (>= last2 (+ owners 1)) (>= $p3 $p4)) (or (>= last2 owners) (>= $p3 (+ $q1 $p4)))))) ; lemma ordered-products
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
(assert (not (= (|old shared| 0 i.) (ite (= (+ shared k) i.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r0 role) (>= last2 0) (>= q (+ last2 1)) (= (+ last1 $p1) (+ $p2 i.))) (|old owned| 0 (+ $q0 $p4)) (ite (and (>= i. 0) (>= shared (+ i. 1))) (|old shared| 0 i.) (ite (and (>= (+ $p2 k i.) 0) (>= 0 (+ $p2 i. 1))) (|old parameters| 0 (+ $p2 k i.)) (ite (and (>= i. shared) (>= (+ shared k) (+ i. 1))) (divide (|old sum.result| 0 (+ (* (- 1) shared) i.)) (|old sum.result| 0 k)) (|old update| 0 (+ $p2 k i.))))))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=1: when `update` runs, update[(q*k + shared + k + c)], which is the mean of coordinate c, holds the right word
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
(declare-fun |old sum.result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(define-fun $t17 () Word (divide (|old sum.result| 0 c.) (|old sum.result| 0 k)))
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p1 () Int) ; $q1 * owners
(assert (= last1 (+ $p1 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p2 () Int) ; k * last2
(declare-fun $p3 () Int) ; k * q
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p4 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p4 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p5 () Int) ; $q2 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p1 0)) (or (>= 0 $q1) (>= $p1 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p1)) (or (>= $q1 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p4 0)) (or (>= 0 $q2) (>= $p4 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p4)) (or (>= $q2 0) (>= 0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p1 $p0)) (or (>= $q0 $q1) (>= $p1 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p1)) (or (>= $q1 $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p4 $p0)) (or (>= $q0 $q2) (>= $p4 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p4)) (or (>= $q2 $q0) (>= $p0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p4 $p1)) (or (>= $q1 $q2) (>= $p4 (+ $p1 owners))) (or (>= $q2 (+ $q1 1)) (>= $p1 $p4)) (or (>= $q2 $q1) (>= $p1 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ $q1 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p2 0)) (or (>= 0 last2) (>= $p2 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p2)) (or (>= last2 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p3 0)) (or (>= 0 q) (>= $p3 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p3)) (or (>= q 0) (>= 0 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p3 $p2)) (or (>= last2 q) (>= $p3 (+ $p2 k))) (or (>= q (+ last2 1)) (>= $p2 $p3)) (or (>= q last2) (>= $p2 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ last2 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q2 1)) (>= $p5 $p2)) (or (>= k $q2) (>= $p5 (+ $p2 last2))) (or (>= $q2 (+ k 1)) (>= $p2 $p5)) (or (>= $q2 k) (>= $p2 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p3 0)) (or (>= 0 k) (>= $p3 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p3)) (or (>= k 0) (>= 0 (+ q $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p4 0)) (or (>= 0 owners) (>= $p4 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p4)) (or (>= owners 0) (>= 0 (+ $q2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p5 $p4)) (or (>= owners last2) (>= $p5 (+ $p4 $q2))) (or (>= last2 (+ owners 1)) (>= $p4 $p5)) (or (>= last2 owners) (>= $p4 (+ $q2 $p5)))))) ; lemma ordered-products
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
(assert (not (= $t17 (ite (= k c.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q last2) (= (+ last1 $p2) (+ $p3 shared k c.))) (|old owned| 0 (+ $q1 $p5)) (ite (and (>= (+ shared c.) 0) (>= 0 (+ c. 1))) (|old shared| 0 (+ shared c.)) (ite (and (>= c. 0) (>= k (+ c. 1))) $t17 (|old update| 0 (+ $p3 shared k c.)))))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=1: when `update` runs, update[(row*k + k - k*p + c)], which is row row of coordinate c, holds the right word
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
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p1 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p1 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p2 () Int) ; $q1 * row.
(declare-fun $p3 () Int) ; k * q
(declare-fun $p4 () Int) ; k * row.
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod last1 owners
(declare-fun $p5 () Int) ; $q2 * owners
(assert (= last1 (+ $p5 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 last1))))
(declare-fun last2 () Int)
(declare-fun $p6 () Int) ; k * last2
(define-fun $t37 () Bool (= (+ last1 $p6) (+ $p4 c.)))
(declare-fun $p7 () Int) ; $q1 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old sum.result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p1 0)) (or (>= 0 $q1) (>= $p1 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p1)) (or (>= $q1 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p1 $p0)) (or (>= $q0 $q1) (>= $p1 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p1)) (or (>= $q1 $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p5 $p0)) (or (>= $q0 $q2) (>= $p5 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p5)) (or (>= $q2 $q0) (>= $p0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p5 $p1)) (or (>= $q1 $q2) (>= $p5 (+ $p1 owners))) (or (>= $q2 (+ $q1 1)) (>= $p1 $p5)) (or (>= $q2 $q1) (>= $p1 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ $q1 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ row. 1)) (>= $p2 0)) (or (>= 0 row.) (>= $p2 (+ 0 $q1))) (or (>= row. (+ 0 1)) (>= 0 $p2)) (or (>= row. 0) (>= 0 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ last2 1)) (>= $p7 0)) (or (>= 0 last2) (>= $p7 (+ 0 $q1))) (or (>= last2 (+ 0 1)) (>= 0 $p7)) (or (>= last2 0) (>= 0 (+ $q1 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ row. 1)) (>= $p2 $p1)) (or (>= owners row.) (>= $p2 (+ $p1 $q1))) (or (>= row. (+ owners 1)) (>= $p1 $p2)) (or (>= row. owners) (>= $p1 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ last2 1)) (>= $p7 $p1)) (or (>= owners last2) (>= $p7 (+ $p1 $q1))) (or (>= last2 (+ owners 1)) (>= $p1 $p7)) (or (>= last2 owners) (>= $p1 (+ $q1 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= row. (+ last2 1)) (>= $p7 $p2)) (or (>= row. last2) (>= $p7 (+ $p2 $q1))) (or (>= last2 (+ row. 1)) (>= $p2 $p7)) (or (>= last2 row.) (>= $p2 (+ $q1 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ $q1 1)) (>= $p2 0)) (or (>= 0 $q1) (>= $p2 (+ 0 row.))) (or (>= $q1 (+ 0 1)) (>= 0 $p2)) (or (>= $q1 0) (>= 0 (+ row. $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ k 1)) (>= $p4 0)) (or (>= 0 k) (>= $p4 (+ 0 row.))) (or (>= k (+ 0 1)) (>= 0 $p4)) (or (>= k 0) (>= 0 (+ row. $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= $q1 (+ k 1)) (>= $p4 $p2)) (or (>= $q1 k) (>= $p4 (+ $p2 row.))) (or (>= k (+ $q1 1)) (>= $p2 $p4)) (or (>= k $q1) (>= $p2 (+ row. $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p3 0)) (or (>= 0 q) (>= $p3 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p3)) (or (>= q 0) (>= 0 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row. 1)) (>= $p4 0)) (or (>= 0 row.) (>= $p4 (+ 0 k))) (or (>= row. (+ 0 1)) (>= 0 $p4)) (or (>= row. 0) (>= 0 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p6 0)) (or (>= 0 last2) (>= $p6 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p6)) (or (>= last2 0) (>= 0 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ row. 1)) (>= $p4 $p3)) (or (>= q row.) (>= $p4 (+ $p3 k))) (or (>= row. (+ q 1)) (>= $p3 $p4)) (or (>= row. q) (>= $p3 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ last2 1)) (>= $p6 $p3)) (or (>= q last2) (>= $p6 (+ $p3 k))) (or (>= last2 (+ q 1)) (>= $p3 $p6)) (or (>= last2 q) (>= $p3 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row. (+ last2 1)) (>= $p6 $p4)) (or (>= row. last2) (>= $p6 (+ $p4 k))) (or (>= last2 (+ row. 1)) (>= $p4 $p6)) (or (>= last2 row.) (>= $p4 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p3 0)) (or (>= 0 k) (>= $p3 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p3)) (or (>= k 0) (>= 0 (+ q $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p5 0)) (or (>= 0 owners) (>= $p5 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p5)) (or (>= owners 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p6 0)) (or (>= 0 k) (>= $p6 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p6)) (or (>= k 0) (>= 0 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q1 1)) (>= $p7 0)) (or (>= 0 $q1) (>= $p7 (+ 0 last2))) (or (>= $q1 (+ 0 1)) (>= 0 $p7)) (or (>= $q1 0) (>= 0 (+ last2 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q1 1)) (>= $p7 $p6)) (or (>= k $q1) (>= $p7 (+ $p6 last2))) (or (>= $q1 (+ k 1)) (>= $p6 $p7)) (or (>= $q1 k) (>= $p6 (+ last2 $p7)))))) ; lemma ordered-products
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
(assert (not (= (|old owned| 0 (+ $q0 $p2)) (ite (= (+ $p3 shared (* 2 k)) (+ $p4 c.)) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r2 role) (>= last2 0) (>= q last2) $t37) (|old owned| 0 (+ $q2 $p7)) (ite (and (>= (+ $p4 c.) (+ $p3 k)) (>= (+ $p3 shared k) (+ $p4 c. 1))) (|old shared| 0 (+ (* (- 1) $p3) (* (- 1) k) $p4 c.)) (ite (and (>= (+ $p4 c.) (+ $p3 shared k)) (>= (+ $p3 shared (* 2 k)) (+ $p4 c. 1))) (divide (|old sum.result| 0 (+ (* (- 1) $p3) (* (- 1) shared) (* (- 1) k) $p4 c.)) (|old sum.result| 0 k)) (|old update| 0 (+ $p4 c.)))))))))
(assert (or (not (and (>= c. 0) (>= k (+ c. 1)) (>= row. 0) (>= q row.) (= $r0 role))) (and (>= last1 c.) (>= k (+ last1 1)) (= $r2 role) (>= last2 0) (>= q last2) $t37)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=1: when `update` runs, update[(q*k + i + k)], which is shared word i, holds the right word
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
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod last1 owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= last1 (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 last1))))
(declare-fun last2 () Int)
(declare-fun $p1 () Int) ; k * last2
(declare-fun $p2 () Int) ; k * q
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p4 () Int) ; $q1 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old sum.result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p1 0)) (or (>= 0 last2) (>= $p1 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p1)) (or (>= last2 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p2 0)) (or (>= 0 q) (>= $p2 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p2)) (or (>= q 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p2 $p1)) (or (>= last2 q) (>= $p2 (+ $p1 k))) (or (>= q (+ last2 1)) (>= $p1 $p2)) (or (>= q last2) (>= $p1 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ last2 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q1 1)) (>= $p4 0)) (or (>= 0 $q1) (>= $p4 (+ 0 last2))) (or (>= $q1 (+ 0 1)) (>= 0 $p4)) (or (>= $q1 0) (>= 0 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q1 1)) (>= $p4 $p1)) (or (>= k $q1) (>= $p4 (+ $p1 last2))) (or (>= $q1 (+ k 1)) (>= $p1 $p4)) (or (>= $q1 k) (>= $p1 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ q $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ last2 1)) (>= $p4 0)) (or (>= 0 last2) (>= $p4 (+ 0 $q1))) (or (>= last2 (+ 0 1)) (>= 0 $p4)) (or (>= last2 0) (>= 0 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ last2 1)) (>= $p4 $p3)) (or (>= owners last2) (>= $p4 (+ $p3 $q1))) (or (>= last2 (+ owners 1)) (>= $p3 $p4)) (or (>= last2 owners) (>= $p3 (+ $q1 $p4)))))) ; lemma ordered-products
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
(assert (not (= (ite (= (+ shared k) i.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r0 role) (>= last2 0) (>= q last2) (= (+ last1 $p1) (+ $p2 k i.))) (|old owned| 0 (+ $q0 $p4)) (ite (and (>= i. 0) (>= shared (+ i. 1))) (|old shared| 0 i.) (ite (and (>= i. shared) (>= (+ shared k) (+ i. 1))) (divide (|old sum.result| 0 (+ (* (- 1) shared) i.)) (|old sum.result| 0 k)) (|old update| 0 (+ $p2 k i.)))))) (|old shared| 0 i.))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=0: when `update` runs, update[(q*k + shared + k + c)], which is the mean of coordinate c, holds the right word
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
(declare-fun |old gradient[].result| (Int Int) Word)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p1 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p1 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun divide (Word Word) Word)
(define-fun $t23 () Word (divide (|old gradient[].result| role $q0) (|old gradient[].result| role $q1)))
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod last1 owners
(declare-fun $p2 () Int) ; $q2 * owners
(assert (= last1 (+ $p2 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 last1))))
(declare-fun last2 () Int)
(declare-fun $p3 () Int) ; k * last2
(declare-fun $p4 () Int) ; k * q
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p5 () Int) ; $q1 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old parameters| (Int Int) Word)
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p1 0)) (or (>= 0 $q1) (>= $p1 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p1)) (or (>= $q1 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p2 0)) (or (>= 0 $q2) (>= $p2 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p2)) (or (>= $q2 0) (>= 0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p1 $p0)) (or (>= $q0 $q1) (>= $p1 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p1)) (or (>= $q1 $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p2 $p0)) (or (>= $q0 $q2) (>= $p2 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p2)) (or (>= $q2 $q0) (>= $p0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p2 $p1)) (or (>= $q1 $q2) (>= $p2 (+ $p1 owners))) (or (>= $q2 (+ $q1 1)) (>= $p1 $p2)) (or (>= $q2 $q1) (>= $p1 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ $q1 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 $q1))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ $q1 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ last2 1)) (>= $p5 $p1)) (or (>= owners last2) (>= $p5 (+ $p1 $q1))) (or (>= last2 (+ owners 1)) (>= $p1 $p5)) (or (>= last2 owners) (>= $p1 (+ $q1 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p2 0)) (or (>= 0 owners) (>= $p2 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p2)) (or (>= owners 0) (>= 0 (+ $q2 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p3 0)) (or (>= 0 last2) (>= $p3 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p3)) (or (>= last2 0) (>= 0 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p4 0)) (or (>= 0 q) (>= $p4 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p4)) (or (>= q 0) (>= 0 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p4 $p3)) (or (>= last2 q) (>= $p4 (+ $p3 k))) (or (>= q (+ last2 1)) (>= $p3 $p4)) (or (>= q last2) (>= $p3 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p3 0)) (or (>= 0 k) (>= $p3 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p3)) (or (>= k 0) (>= 0 (+ last2 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q1 1)) (>= $p5 0)) (or (>= 0 $q1) (>= $p5 (+ 0 last2))) (or (>= $q1 (+ 0 1)) (>= 0 $p5)) (or (>= $q1 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q1 1)) (>= $p5 $p3)) (or (>= k $q1) (>= $p5 (+ $p3 last2))) (or (>= $q1 (+ k 1)) (>= $p3 $p5)) (or (>= $q1 k) (>= $p3 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p4 0)) (or (>= 0 k) (>= $p4 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p4)) (or (>= k 0) (>= 0 (+ q $p4)))))) ; lemma ordered-products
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
(assert (not (= $t23 (ite (= k c.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r2 role) (>= last2 0) (>= q (+ last2 1)) (= (+ last1 $p3) (+ $p4 shared c.))) (|old owned| 0 (+ $q2 $p5)) (ite (and (>= (+ shared c.) 0) (>= 0 (+ c. 1))) (|old shared| 0 (+ shared c.)) (ite (and (>= (+ $p4 shared k c.) 0) (>= 0 (+ $p4 shared c. 1))) (|old parameters| 0 (+ $p4 shared k c.)) (ite (and (>= c. 0) (>= k (+ c. 1)) (= $r0 role)) $t23 (|old update| 0 (+ $p4 shared k c.))))))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=0: when `update` runs, update[c], which is parameter c, holds the right word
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
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p2 () Int) ; $q1 * owners
(assert (= last1 (+ $p2 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p3 () Int) ; k * last2
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p4 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p4 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p5 () Int) ; $q2 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old parameters| (Int Int) Word)
(declare-fun $q3 () Int) (declare-fun $r3 () Int) ; divmod (+ (* (- 1) $p1) (* (- 1) shared) (* (- 1) k) c.) owners
(declare-fun $p6 () Int) ; $q3 * owners
(assert (= (+ (* (- 1) $p1) (* (- 1) shared) (* (- 1) k) c.) (+ $p6 $r3)))
(assert (=> (> owners 0) (and (<= 0 $r3) (< $r3 owners))))
(assert (=> (< owners 0) (and (< owners $r3) (<= $r3 0))))
(assert (=> (= owners 0) (and (= $q3 0) (= $r3 (+ (* (- 1) $p1) (* (- 1) shared) (* (- 1) k) c.)))))
(declare-fun |old gradient[].result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p2 0)) (or (>= 0 $q1) (>= $p2 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p2)) (or (>= $q1 0) (>= 0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p4 0)) (or (>= 0 $q2) (>= $p4 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p4)) (or (>= $q2 0) (>= 0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q3 1)) (>= $p6 0)) (or (>= 0 $q3) (>= $p6 (+ 0 owners))) (or (>= $q3 (+ 0 1)) (>= 0 $p6)) (or (>= $q3 0) (>= 0 (+ owners $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p2 $p0)) (or (>= $q0 $q1) (>= $p2 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p2)) (or (>= $q1 $q0) (>= $p0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p4 $p0)) (or (>= $q0 $q2) (>= $p4 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p4)) (or (>= $q2 $q0) (>= $p0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q3 1)) (>= $p6 $p0)) (or (>= $q0 $q3) (>= $p6 (+ $p0 owners))) (or (>= $q3 (+ $q0 1)) (>= $p0 $p6)) (or (>= $q3 $q0) (>= $p0 (+ owners $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p4 $p2)) (or (>= $q1 $q2) (>= $p4 (+ $p2 owners))) (or (>= $q2 (+ $q1 1)) (>= $p2 $p4)) (or (>= $q2 $q1) (>= $p2 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q3 1)) (>= $p6 $p2)) (or (>= $q1 $q3) (>= $p6 (+ $p2 owners))) (or (>= $q3 (+ $q1 1)) (>= $p2 $p6)) (or (>= $q3 $q1) (>= $p2 (+ owners $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q2 (+ $q3 1)) (>= $p6 $p4)) (or (>= $q2 $q3) (>= $p6 (+ $p4 owners))) (or (>= $q3 (+ $q2 1)) (>= $p4 $p6)) (or (>= $q3 $q2) (>= $p4 (+ owners $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p1 0)) (or (>= 0 q) (>= $p1 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p1)) (or (>= q 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p3 0)) (or (>= 0 last2) (>= $p3 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p3)) (or (>= last2 0) (>= 0 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ last2 1)) (>= $p3 $p1)) (or (>= q last2) (>= $p3 (+ $p1 k))) (or (>= last2 (+ q 1)) (>= $p1 $p3)) (or (>= last2 q) (>= $p1 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ q $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p2 0)) (or (>= 0 owners) (>= $p2 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p2)) (or (>= owners 0) (>= 0 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p3 0)) (or (>= 0 k) (>= $p3 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p3)) (or (>= k 0) (>= 0 (+ last2 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q2 1)) (>= $p5 $p3)) (or (>= k $q2) (>= $p5 (+ $p3 last2))) (or (>= $q2 (+ k 1)) (>= $p3 $p5)) (or (>= $q2 k) (>= $p3 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p4 0)) (or (>= 0 owners) (>= $p4 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p4)) (or (>= owners 0) (>= 0 (+ $q2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p5 $p4)) (or (>= owners last2) (>= $p5 (+ $p4 $q2))) (or (>= last2 (+ owners 1)) (>= $p4 $p5)) (or (>= last2 owners) (>= $p4 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q3 1)) (and (or (>= 0 (+ owners 1)) (>= $p6 0)) (or (>= 0 owners) (>= $p6 (+ 0 $q3))) (or (>= owners (+ 0 1)) (>= 0 $p6)) (or (>= owners 0) (>= 0 (+ $q3 $p6)))))) ; lemma ordered-products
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
(assert (not (= (ite (= (+ $p1 shared (* 2 k)) c.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) (= (+ last1 k $p3) c.)) (|old owned| 0 (+ $q1 $p5)) (ite (and (>= c. (+ $p1 k)) (>= (+ $p1 shared k) (+ c. 1))) (|old shared| 0 (+ (* (- 1) $p1) (* (- 1) k) c.)) (ite (and (>= c. 0) (>= k (+ c. 1))) (|old parameters| 0 c.) (ite (and (>= c. (+ $p1 shared k)) (>= (+ $p1 shared (* 2 k)) (+ c. 1)) (= $r3 role)) (divide (|old gradient[].result| role $q3) (|old gradient[].result| role $q2)) (|old update| 0 c.)))))) (|old parameters| 0 c.))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=0: when `update` runs, update[(row*k + k - k*p + c)], which is row row of coordinate c, holds the right word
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
(declare-fun $p1 () Int) ; k * q
(declare-fun $p2 () Int) ; k * row.
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= last1 (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p4 () Int) ; k * last2
(define-fun $t29 () Bool (= (+ last1 $p4) (+ $p2 c.)))
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p5 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p5 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p6 () Int) ; $q2 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old parameters| (Int Int) Word)
(declare-fun $q3 () Int) (declare-fun $r3 () Int) ; divmod (+ (* (- 1) $p1) (* (- 1) shared) $p2 c.) owners
(declare-fun $p7 () Int) ; $q3 * owners
(assert (= (+ (* (- 1) $p1) (* (- 1) shared) $p2 c.) (+ $p7 $r3)))
(assert (=> (> owners 0) (and (<= 0 $r3) (< $r3 owners))))
(assert (=> (< owners 0) (and (< owners $r3) (<= $r3 0))))
(assert (=> (= owners 0) (and (= $q3 0) (= $r3 (+ (* (- 1) $p1) (* (- 1) shared) $p2 c.)))))
(declare-fun |old gradient[].result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(declare-fun $p8 () Int) ; $q2 * row.
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q3 1)) (>= $p7 0)) (or (>= 0 $q3) (>= $p7 (+ 0 owners))) (or (>= $q3 (+ 0 1)) (>= 0 $p7)) (or (>= $q3 0) (>= 0 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p5 $p0)) (or (>= $q0 $q2) (>= $p5 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p5)) (or (>= $q2 $q0) (>= $p0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q3 1)) (>= $p7 $p0)) (or (>= $q0 $q3) (>= $p7 (+ $p0 owners))) (or (>= $q3 (+ $q0 1)) (>= $p0 $p7)) (or (>= $q3 $q0) (>= $p0 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p5 $p3)) (or (>= $q1 $q2) (>= $p5 (+ $p3 owners))) (or (>= $q2 (+ $q1 1)) (>= $p3 $p5)) (or (>= $q2 $q1) (>= $p3 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q3 1)) (>= $p7 $p3)) (or (>= $q1 $q3) (>= $p7 (+ $p3 owners))) (or (>= $q3 (+ $q1 1)) (>= $p3 $p7)) (or (>= $q3 $q1) (>= $p3 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q2 (+ $q3 1)) (>= $p7 $p5)) (or (>= $q2 $q3) (>= $p7 (+ $p5 owners))) (or (>= $q3 (+ $q2 1)) (>= $p5 $p7)) (or (>= $q3 $q2) (>= $p5 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p1 0)) (or (>= 0 q) (>= $p1 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p1)) (or (>= q 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row. 1)) (>= $p2 0)) (or (>= 0 row.) (>= $p2 (+ 0 k))) (or (>= row. (+ 0 1)) (>= 0 $p2)) (or (>= row. 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p4 0)) (or (>= 0 last2) (>= $p4 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p4)) (or (>= last2 0) (>= 0 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ row. 1)) (>= $p2 $p1)) (or (>= q row.) (>= $p2 (+ $p1 k))) (or (>= row. (+ q 1)) (>= $p1 $p2)) (or (>= row. q) (>= $p1 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ last2 1)) (>= $p4 $p1)) (or (>= q last2) (>= $p4 (+ $p1 k))) (or (>= last2 (+ q 1)) (>= $p1 $p4)) (or (>= last2 q) (>= $p1 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row. (+ last2 1)) (>= $p4 $p2)) (or (>= row. last2) (>= $p4 (+ $p2 k))) (or (>= last2 (+ row. 1)) (>= $p2 $p4)) (or (>= last2 row.) (>= $p2 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ q $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 row.))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ row. $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ $q2 1)) (>= $p8 0)) (or (>= 0 $q2) (>= $p8 (+ 0 row.))) (or (>= $q2 (+ 0 1)) (>= 0 $p8)) (or (>= $q2 0) (>= 0 (+ row. $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= k (+ $q2 1)) (>= $p8 $p2)) (or (>= k $q2) (>= $p8 (+ $p2 row.))) (or (>= $q2 (+ k 1)) (>= $p2 $p8)) (or (>= $q2 k) (>= $p2 (+ row. $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p4 0)) (or (>= 0 k) (>= $p4 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p4)) (or (>= k 0) (>= 0 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p6 0)) (or (>= 0 $q2) (>= $p6 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p6)) (or (>= $q2 0) (>= 0 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q2 1)) (>= $p6 $p4)) (or (>= k $q2) (>= $p6 (+ $p4 last2))) (or (>= $q2 (+ k 1)) (>= $p4 $p6)) (or (>= $q2 k) (>= $p4 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p5 0)) (or (>= 0 owners) (>= $p5 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p5)) (or (>= owners 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p6 0)) (or (>= 0 last2) (>= $p6 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p6)) (or (>= last2 0) (>= 0 (+ $q2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ row. 1)) (>= $p8 0)) (or (>= 0 row.) (>= $p8 (+ 0 $q2))) (or (>= row. (+ 0 1)) (>= 0 $p8)) (or (>= row. 0) (>= 0 (+ $q2 $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p6 $p5)) (or (>= owners last2) (>= $p6 (+ $p5 $q2))) (or (>= last2 (+ owners 1)) (>= $p5 $p6)) (or (>= last2 owners) (>= $p5 (+ $q2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ row. 1)) (>= $p8 $p5)) (or (>= owners row.) (>= $p8 (+ $p5 $q2))) (or (>= row. (+ owners 1)) (>= $p5 $p8)) (or (>= row. owners) (>= $p5 (+ $q2 $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= last2 (+ row. 1)) (>= $p8 $p6)) (or (>= last2 row.) (>= $p8 (+ $p6 $q2))) (or (>= row. (+ last2 1)) (>= $p6 $p8)) (or (>= row. last2) (>= $p6 (+ $q2 $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q3 1)) (and (or (>= 0 (+ owners 1)) (>= $p7 0)) (or (>= 0 owners) (>= $p7 (+ 0 $q3))) (or (>= owners (+ 0 1)) (>= 0 $p7)) (or (>= owners 0) (>= 0 (+ $q3 $p7)))))) ; lemma ordered-products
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
(assert (not (= (ite (= (+ $p1 shared k) (+ $p2 c.)) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) $t29) (|old owned| 0 (+ $q1 $p6)) (ite (and (>= (+ $p2 c.) $p1) (>= (+ $p1 shared) (+ $p2 c. 1))) (|old shared| 0 (+ (* (- 1) $p1) $p2 c.)) (ite (and (>= (+ k $p2 c.) 0) (>= 0 (+ $p2 c. 1))) (|old parameters| 0 (+ k $p2 c.)) (ite (and (>= (+ $p2 c.) (+ $p1 shared)) (>= (+ $p1 shared k) (+ $p2 c. 1)) (= role $r3)) (divide (|old gradient[].result| role $q3) (|old gradient[].result| role $q2)) (|old update| 0 (+ k $p2 c.))))))) (|old owned| 0 (+ $q0 $p8)))))
(assert (or (not (and (>= c. 0) (>= k (+ c. 1)) (>= row. 0) (>= q (+ row. 1)) (= $r0 role))) (and (>= last1 c.) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) $t29)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=0: when `update` runs, update[(q*k + i + k)], which is shared word i, holds the right word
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
(declare-fun |old shared| (Int Int) Word)
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod last1 owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= last1 (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 last1))))
(declare-fun last2 () Int)
(declare-fun $p1 () Int) ; k * last2
(declare-fun $p2 () Int) ; k * q
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p4 () Int) ; $q1 * last2
(declare-fun |old parameters| (Int Int) Word)
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ (* (- 1) shared) i.) owners
(declare-fun $p5 () Int) ; $q2 * owners
(assert (= (+ (* (- 1) shared) i.) (+ $p5 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ (* (- 1) shared) i.)))))
(declare-fun |old gradient[].result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p5 $p0)) (or (>= $q0 $q2) (>= $p5 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p5)) (or (>= $q2 $q0) (>= $p0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p5 $p3)) (or (>= $q1 $q2) (>= $p5 (+ $p3 owners))) (or (>= $q2 (+ $q1 1)) (>= $p3 $p5)) (or (>= $q2 $q1) (>= $p3 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p1 0)) (or (>= 0 last2) (>= $p1 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p1)) (or (>= last2 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p2 0)) (or (>= 0 q) (>= $p2 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p2)) (or (>= q 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p2 $p1)) (or (>= last2 q) (>= $p2 (+ $p1 k))) (or (>= q (+ last2 1)) (>= $p1 $p2)) (or (>= q last2) (>= $p1 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ last2 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q1 1)) (>= $p4 0)) (or (>= 0 $q1) (>= $p4 (+ 0 last2))) (or (>= $q1 (+ 0 1)) (>= 0 $p4)) (or (>= $q1 0) (>= 0 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q1 1)) (>= $p4 $p1)) (or (>= k $q1) (>= $p4 (+ $p1 last2))) (or (>= $q1 (+ k 1)) (>= $p1 $p4)) (or (>= $q1 k) (>= $p1 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ q $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ last2 1)) (>= $p4 0)) (or (>= 0 last2) (>= $p4 (+ 0 $q1))) (or (>= last2 (+ 0 1)) (>= 0 $p4)) (or (>= last2 0) (>= 0 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ last2 1)) (>= $p4 $p3)) (or (>= owners last2) (>= $p4 (+ $p3 $q1))) (or (>= last2 (+ owners 1)) (>= $p3 $p4)) (or (>= last2 owners) (>= $p3 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p5 0)) (or (>= 0 owners) (>= $p5 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p5)) (or (>= owners 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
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
(assert (not (= (|old shared| 0 i.) (ite (= (+ shared k) i.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r0 role) (>= last2 0) (>= q (+ last2 1)) (= (+ last1 $p1) (+ $p2 i.))) (|old owned| 0 (+ $q0 $p4)) (ite (and (>= i. 0) (>= shared (+ i. 1))) (|old shared| 0 i.) (ite (and (>= (+ $p2 k i.) 0) (>= 0 (+ $p2 i. 1))) (|old parameters| 0 (+ $p2 k i.)) (ite (and (>= i. shared) (>= (+ shared k) (+ i. 1)) (= $r2 role)) (divide (|old gradient[].result| role $q2) (|old gradient[].result| role $q1)) (|old update| 0 (+ $p2 k i.))))))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=1: when `update` runs, update[(q*k + shared + k + c)], which is the mean of coordinate c, holds the right word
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
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p1 () Int) ; $q1 * owners
(assert (= last1 (+ $p1 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p2 () Int) ; k * last2
(declare-fun $p3 () Int) ; k * q
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p4 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p4 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p5 () Int) ; $q2 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun |old gradient[].result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(define-fun $t38 () Word (divide (|old gradient[].result| role $q0) (|old gradient[].result| role $q2)))
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p1 0)) (or (>= 0 $q1) (>= $p1 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p1)) (or (>= $q1 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p4 0)) (or (>= 0 $q2) (>= $p4 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p4)) (or (>= $q2 0) (>= 0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p1 $p0)) (or (>= $q0 $q1) (>= $p1 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p1)) (or (>= $q1 $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p4 $p0)) (or (>= $q0 $q2) (>= $p4 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p4)) (or (>= $q2 $q0) (>= $p0 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p4 $p1)) (or (>= $q1 $q2) (>= $p4 (+ $p1 owners))) (or (>= $q2 (+ $q1 1)) (>= $p1 $p4)) (or (>= $q2 $q1) (>= $p1 (+ owners $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ $q1 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p2 0)) (or (>= 0 last2) (>= $p2 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p2)) (or (>= last2 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p3 0)) (or (>= 0 q) (>= $p3 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p3)) (or (>= q 0) (>= 0 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p3 $p2)) (or (>= last2 q) (>= $p3 (+ $p2 k))) (or (>= q (+ last2 1)) (>= $p2 $p3)) (or (>= q last2) (>= $p2 (+ k $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ last2 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q2 1)) (>= $p5 $p2)) (or (>= k $q2) (>= $p5 (+ $p2 last2))) (or (>= $q2 (+ k 1)) (>= $p2 $p5)) (or (>= $q2 k) (>= $p2 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p3 0)) (or (>= 0 k) (>= $p3 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p3)) (or (>= k 0) (>= 0 (+ q $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p4 0)) (or (>= 0 owners) (>= $p4 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p4)) (or (>= owners 0) (>= 0 (+ $q2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p5 $p4)) (or (>= owners last2) (>= $p5 (+ $p4 $q2))) (or (>= last2 (+ owners 1)) (>= $p4 $p5)) (or (>= last2 owners) (>= $p4 (+ $q2 $p5)))))) ; lemma ordered-products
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
(assert (not (= (ite (= k c.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q last2) (= (+ last1 $p2) (+ $p3 shared k c.))) (|old owned| 0 (+ $q1 $p5)) (ite (and (>= (+ shared c.) 0) (>= 0 (+ c. 1))) (|old shared| 0 (+ shared c.)) (ite (and (>= c. 0) (>= k (+ c. 1)) (= $r0 role)) $t38 (|old update| 0 (+ $p3 shared k c.)))))) $t38)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=1: when `update` runs, update[(row*k + k - k*p + c)], which is row row of coordinate c, holds the right word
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
(declare-fun $p1 () Int) ; k * q
(declare-fun $p2 () Int) ; k * row.
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= last1 (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p4 () Int) ; k * last2
(define-fun $t29 () Bool (= (+ last1 $p4) (+ $p2 c.)))
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p5 () Int) ; $q2 * owners
(assert (= (+ owners k (- 1)) (+ $p5 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p6 () Int) ; $q2 * last2
(declare-fun |old shared| (Int Int) Word)
(declare-fun $q3 () Int) (declare-fun $r3 () Int) ; divmod (+ (* (- 1) $p1) (* (- 1) shared) (* (- 1) k) $p2 c.) owners
(declare-fun $p7 () Int) ; $q3 * owners
(assert (= (+ (* (- 1) $p1) (* (- 1) shared) (* (- 1) k) $p2 c.) (+ $p7 $r3)))
(assert (=> (> owners 0) (and (<= 0 $r3) (< $r3 owners))))
(assert (=> (< owners 0) (and (< owners $r3) (<= $r3 0))))
(assert (=> (= owners 0) (and (= $q3 0) (= $r3 (+ (* (- 1) $p1) (* (- 1) shared) (* (- 1) k) $p2 c.)))))
(declare-fun |old gradient[].result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(declare-fun $p8 () Int) ; $q2 * row.
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q3 1)) (>= $p7 0)) (or (>= 0 $q3) (>= $p7 (+ 0 owners))) (or (>= $q3 (+ 0 1)) (>= 0 $p7)) (or (>= $q3 0) (>= 0 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p5 $p0)) (or (>= $q0 $q2) (>= $p5 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p5)) (or (>= $q2 $q0) (>= $p0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q3 1)) (>= $p7 $p0)) (or (>= $q0 $q3) (>= $p7 (+ $p0 owners))) (or (>= $q3 (+ $q0 1)) (>= $p0 $p7)) (or (>= $q3 $q0) (>= $p0 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p5 $p3)) (or (>= $q1 $q2) (>= $p5 (+ $p3 owners))) (or (>= $q2 (+ $q1 1)) (>= $p3 $p5)) (or (>= $q2 $q1) (>= $p3 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q3 1)) (>= $p7 $p3)) (or (>= $q1 $q3) (>= $p7 (+ $p3 owners))) (or (>= $q3 (+ $q1 1)) (>= $p3 $p7)) (or (>= $q3 $q1) (>= $p3 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q2 (+ $q3 1)) (>= $p7 $p5)) (or (>= $q2 $q3) (>= $p7 (+ $p5 owners))) (or (>= $q3 (+ $q2 1)) (>= $p5 $p7)) (or (>= $q3 $q2) (>= $p5 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p1 0)) (or (>= 0 q) (>= $p1 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p1)) (or (>= q 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row. 1)) (>= $p2 0)) (or (>= 0 row.) (>= $p2 (+ 0 k))) (or (>= row. (+ 0 1)) (>= 0 $p2)) (or (>= row. 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p4 0)) (or (>= 0 last2) (>= $p4 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p4)) (or (>= last2 0) (>= 0 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ row. 1)) (>= $p2 $p1)) (or (>= q row.) (>= $p2 (+ $p1 k))) (or (>= row. (+ q 1)) (>= $p1 $p2)) (or (>= row. q) (>= $p1 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= q (+ last2 1)) (>= $p4 $p1)) (or (>= q last2) (>= $p4 (+ $p1 k))) (or (>= last2 (+ q 1)) (>= $p1 $p4)) (or (>= last2 q) (>= $p1 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row. (+ last2 1)) (>= $p4 $p2)) (or (>= row. last2) (>= $p4 (+ $p2 k))) (or (>= last2 (+ row. 1)) (>= $p2 $p4)) (or (>= last2 row.) (>= $p2 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ q $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 row.))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ row. $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ $q2 1)) (>= $p8 0)) (or (>= 0 $q2) (>= $p8 (+ 0 row.))) (or (>= $q2 (+ 0 1)) (>= 0 $p8)) (or (>= $q2 0) (>= 0 (+ row. $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= k (+ $q2 1)) (>= $p8 $p2)) (or (>= k $q2) (>= $p8 (+ $p2 row.))) (or (>= $q2 (+ k 1)) (>= $p2 $p8)) (or (>= $q2 k) (>= $p2 (+ row. $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p4 0)) (or (>= 0 k) (>= $p4 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p4)) (or (>= k 0) (>= 0 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q2 1)) (>= $p6 0)) (or (>= 0 $q2) (>= $p6 (+ 0 last2))) (or (>= $q2 (+ 0 1)) (>= 0 $p6)) (or (>= $q2 0) (>= 0 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q2 1)) (>= $p6 $p4)) (or (>= k $q2) (>= $p6 (+ $p4 last2))) (or (>= $q2 (+ k 1)) (>= $p4 $p6)) (or (>= $q2 k) (>= $p4 (+ last2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p5 0)) (or (>= 0 owners) (>= $p5 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p5)) (or (>= owners 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ last2 1)) (>= $p6 0)) (or (>= 0 last2) (>= $p6 (+ 0 $q2))) (or (>= last2 (+ 0 1)) (>= 0 $p6)) (or (>= last2 0) (>= 0 (+ $q2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ row. 1)) (>= $p8 0)) (or (>= 0 row.) (>= $p8 (+ 0 $q2))) (or (>= row. (+ 0 1)) (>= 0 $p8)) (or (>= row. 0) (>= 0 (+ $q2 $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ last2 1)) (>= $p6 $p5)) (or (>= owners last2) (>= $p6 (+ $p5 $q2))) (or (>= last2 (+ owners 1)) (>= $p5 $p6)) (or (>= last2 owners) (>= $p5 (+ $q2 $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= owners (+ row. 1)) (>= $p8 $p5)) (or (>= owners row.) (>= $p8 (+ $p5 $q2))) (or (>= row. (+ owners 1)) (>= $p5 $p8)) (or (>= row. owners) (>= $p5 (+ $q2 $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= last2 (+ row. 1)) (>= $p8 $p6)) (or (>= last2 row.) (>= $p8 (+ $p6 $q2))) (or (>= row. (+ last2 1)) (>= $p6 $p8)) (or (>= row. last2) (>= $p6 (+ $q2 $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q3 1)) (and (or (>= 0 (+ owners 1)) (>= $p7 0)) (or (>= 0 owners) (>= $p7 (+ 0 $q3))) (or (>= owners (+ 0 1)) (>= 0 $p7)) (or (>= owners 0) (>= 0 (+ $q3 $p7)))))) ; lemma ordered-products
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
(assert (not (= (ite (= (+ $p1 shared (* 2 k)) (+ $p2 c.)) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q last2) $t29) (|old owned| 0 (+ $q1 $p6)) (ite (and (>= (+ $p2 c.) (+ $p1 k)) (>= (+ $p1 shared k) (+ $p2 c. 1))) (|old shared| 0 (+ (* (- 1) $p1) (* (- 1) k) $p2 c.)) (ite (and (>= (+ $p2 c.) (+ $p1 shared k)) (>= (+ $p1 shared (* 2 k)) (+ $p2 c. 1)) (= $r3 role)) (divide (|old gradient[].result| role $q3) (|old gradient[].result| role $q2)) (|old update| 0 (+ $p2 c.)))))) (|old owned| 0 (+ $q0 $p8)))))
(assert (or (not (and (>= c. 0) (>= k (+ c. 1)) (>= row. 0) (>= q row.) (= $r0 role))) (and (>= last1 c.) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q last2) $t29)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=1: when `update` runs, update[(q*k + i + k)], which is shared word i, holds the right word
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
(declare-fun |old shared| (Int Int) Word)
(declare-fun rate () Int)
(declare-fun bits (Int) Word)
(declare-fun last1 () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod last1 owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= last1 (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 last1))))
(declare-fun last2 () Int)
(declare-fun $p1 () Int) ; k * last2
(declare-fun $p2 () Int) ; k * q
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p4 () Int) ; $q1 * last2
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ (* (- 1) shared) i.) owners
(declare-fun $p5 () Int) ; $q2 * owners
(assert (= (+ (* (- 1) shared) i.) (+ $p5 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ (* (- 1) shared) i.)))))
(declare-fun |old gradient[].result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(declare-fun |old update| (Int Int) Word)
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p5 0)) (or (>= 0 $q2) (>= $p5 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p5)) (or (>= $q2 0) (>= 0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p5 $p0)) (or (>= $q0 $q2) (>= $p5 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p5)) (or (>= $q2 $q0) (>= $p0 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p5 $p3)) (or (>= $q1 $q2) (>= $p5 (+ $p3 owners))) (or (>= $q2 (+ $q1 1)) (>= $p3 $p5)) (or (>= $q2 $q1) (>= $p3 (+ owners $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p1 0)) (or (>= 0 last2) (>= $p1 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p1)) (or (>= last2 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p2 0)) (or (>= 0 q) (>= $p2 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p2)) (or (>= q 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p2 $p1)) (or (>= last2 q) (>= $p2 (+ $p1 k))) (or (>= q (+ last2 1)) (>= $p1 $p2)) (or (>= q last2) (>= $p1 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ last2 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q1 1)) (>= $p4 0)) (or (>= 0 $q1) (>= $p4 (+ 0 last2))) (or (>= $q1 (+ 0 1)) (>= 0 $p4)) (or (>= $q1 0) (>= 0 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= k (+ $q1 1)) (>= $p4 $p1)) (or (>= k $q1) (>= $p4 (+ $p1 last2))) (or (>= $q1 (+ k 1)) (>= $p1 $p4)) (or (>= $q1 k) (>= $p1 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ q $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ last2 1)) (>= $p4 0)) (or (>= 0 last2) (>= $p4 (+ 0 $q1))) (or (>= last2 (+ 0 1)) (>= 0 $p4)) (or (>= last2 0) (>= 0 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ last2 1)) (>= $p4 $p3)) (or (>= owners last2) (>= $p4 (+ $p3 $q1))) (or (>= last2 (+ owners 1)) (>= $p3 $p4)) (or (>= last2 owners) (>= $p3 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p5 0)) (or (>= 0 owners) (>= $p5 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p5)) (or (>= owners 0) (>= 0 (+ $q2 $p5)))))) ; lemma ordered-products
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
(assert (not (= (|old shared| 0 i.) (ite (= (+ shared k) i.) (bits rate) (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r0 role) (>= last2 0) (>= q last2) (= (+ last1 $p1) (+ $p2 k i.))) (|old owned| 0 (+ $q0 $p4)) (ite (and (>= i. 0) (>= shared (+ i. 1))) (|old shared| 0 i.) (ite (and (>= i. shared) (>= (+ shared k) (+ i. 1)) (= $r2 role)) (divide (|old gradient[].result| role $q2) (|old gradient[].result| role $q1)) (|old update| 0 (+ $p2 k i.)))))))))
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
(assert (= g 1))
(assert (= k 1))
(assert (= owners 1))
(assert (= p 1))
(assert (= q 1))
(assert (= role 0))
(assert (= s 0))
(assert (= samples 0))
(assert (= shared 1))
(set-info :status sat)
(check-sat)
(pop 1)
