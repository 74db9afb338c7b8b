; dpverify proofs, format 2
; dpoUpdate/changes-nothing-else: only the frame, the parameters, the shared words and owned slots other than padding
;   change.
; For k 1.., owners 1.., and any role, q, shared, s and samples.
; Rests on dpoUpdate/in-bounds.
(set-logic ALL)

; The failure of each of these simplifies to false:
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: samples[i], which is not dpoUpdate's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: one[i], which is not dpoUpdate's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: contribution[i], which is not dpoUpdate's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: leaf[i], which is not dpoUpdate's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: sum.result[i], which is not dpoUpdate's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: gradient[].leaf[i], which is not dpoUpdate's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: gradient[].result[i], which is not dpoUpdate's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: assemble.leaf[i], which is not dpoUpdate's to change, holds the right word
; g=0 p=0, g=1 p=0: assemble.result[i], which is not dpoUpdate's to change, holds the right word
(push 1)
(assert false)
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0, g=1 p=0: owned[(row*div((owners + k - 1), owners) + index)], which is padding, holds the right word
(push 1)
(declare-sort Word 0)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun row. () Int)
(declare-fun index. () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= (+ owners k (- 1)) (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
(declare-fun $p1 () Int) ; index. * owners
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p2 () Int) ; $q0 * row.
(define-fun $t19 () Word (|old owned| 0 (+ $p2 index.)))
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= last1 (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p4 () Int) ; $q0 * last2
(define-fun $t29 () Bool (= (+ $p2 index.) (+ $q1 $p4)))
(declare-fun $p5 () Int) ; k * last2
(declare-fun $p6 () Int) ; k * q
(declare-fun |out update| (Int Int) Word)
(declare-fun |old update| (Int Int) Word)
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ $p1 role) owners
(declare-fun $p7 () Int) ; $q2 * owners
(assert (= (+ $p1 role) (+ $p7 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ $p1 role)))))
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ row. 1)) (>= $p2 0)) (or (>= 0 row.) (>= $p2 (+ 0 $q0))) (or (>= row. (+ 0 1)) (>= 0 $p2)) (or (>= row. 0) (>= 0 (+ $q0 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ last2 1)) (>= $p4 0)) (or (>= 0 last2) (>= $p4 (+ 0 $q0))) (or (>= last2 (+ 0 1)) (>= 0 $p4)) (or (>= last2 0) (>= 0 (+ $q0 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= owners (+ row. 1)) (>= $p2 $p0)) (or (>= owners row.) (>= $p2 (+ $p0 $q0))) (or (>= row. (+ owners 1)) (>= $p0 $p2)) (or (>= row. owners) (>= $p0 (+ $q0 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= owners (+ last2 1)) (>= $p4 $p0)) (or (>= owners last2) (>= $p4 (+ $p0 $q0))) (or (>= last2 (+ owners 1)) (>= $p0 $p4)) (or (>= last2 owners) (>= $p0 (+ $q0 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= row. (+ last2 1)) (>= $p4 $p2)) (or (>= row. last2) (>= $p4 (+ $p2 $q0))) (or (>= last2 (+ row. 1)) (>= $p2 $p4)) (or (>= last2 row.) (>= $p2 (+ $q0 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ index. 1)) (>= $p1 0)) (or (>= 0 index.) (>= $p1 (+ 0 owners))) (or (>= index. (+ 0 1)) (>= 0 $p1)) (or (>= index. 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p7 0)) (or (>= 0 $q2) (>= $p7 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p7)) (or (>= $q2 0) (>= 0 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ index. 1)) (>= $p1 $p0)) (or (>= $q0 index.) (>= $p1 (+ $p0 owners))) (or (>= index. (+ $q0 1)) (>= $p0 $p1)) (or (>= index. $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p7 $p0)) (or (>= $q0 $q2) (>= $p7 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p7)) (or (>= $q2 $q0) (>= $p0 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= index. (+ $q1 1)) (>= $p3 $p1)) (or (>= index. $q1) (>= $p3 (+ $p1 owners))) (or (>= $q1 (+ index. 1)) (>= $p1 $p3)) (or (>= $q1 index.) (>= $p1 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= index. (+ $q2 1)) (>= $p7 $p1)) (or (>= index. $q2) (>= $p7 (+ $p1 owners))) (or (>= $q2 (+ index. 1)) (>= $p1 $p7)) (or (>= $q2 index.) (>= $p1 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p7 $p3)) (or (>= $q1 $q2) (>= $p7 (+ $p3 owners))) (or (>= $q2 (+ $q1 1)) (>= $p3 $p7)) (or (>= $q2 $q1) (>= $p3 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ index. 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 index.))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ index. $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ $q0 1)) (>= $p2 0)) (or (>= 0 $q0) (>= $p2 (+ 0 row.))) (or (>= $q0 (+ 0 1)) (>= 0 $p2)) (or (>= $q0 0) (>= 0 (+ row. $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q0 1)) (>= $p4 0)) (or (>= 0 $q0) (>= $p4 (+ 0 last2))) (or (>= $q0 (+ 0 1)) (>= 0 $p4)) (or (>= $q0 0) (>= 0 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p5 0)) (or (>= 0 k) (>= $p5 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p5)) (or (>= k 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= $q0 (+ k 1)) (>= $p5 $p4)) (or (>= $q0 k) (>= $p5 (+ $p4 last2))) (or (>= k (+ $q0 1)) (>= $p4 $p5)) (or (>= k $q0) (>= $p4 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ k $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p6 0)) (or (>= 0 q) (>= $p6 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p6)) (or (>= q 0) (>= 0 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p6 $p5)) (or (>= last2 q) (>= $p6 (+ $p5 k))) (or (>= q (+ last2 1)) (>= $p5 $p6)) (or (>= q last2) (>= $p5 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p6 0)) (or (>= 0 k) (>= $p6 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p6)) (or (>= k 0) (>= 0 (+ q $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p7 0)) (or (>= 0 owners) (>= $p7 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p7)) (or (>= owners 0) (>= 0 (+ $q2 $p7)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= row. 0))
(assert (>= q (+ row. 1)))
(assert (>= index. 0))
(assert (>= $q0 (+ index. 1)))
(assert (>= (+ $p1 role) k))
(assert (not (= $t19 (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) $t29) (ite (and (>= (+ last1 k $p5) 0) (>= (+ $p6 shared k) (+ last1 $p5))) (|out update| 0 (+ last1 k $p5)) (|old update| 0 (+ last1 k $p5))) $t19))))
(assert (or (not (and (>= (+ $p1 role) 0) (>= k (+ $p1 role 1)) (>= row. 0) (>= q (+ row. 1)) (= $r2 role) (= $q2 index.))) (and (>= last1 (+ $p1 role)) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q (+ last2 1)) $t29)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=1, g=1 p=1: owned[(row*div((owners + k - 1), owners) + index)], which is padding, holds the right word
(push 1)
(declare-sort Word 0)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun row. () Int)
(declare-fun index. () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= (+ owners k (- 1)) (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
(declare-fun $p1 () Int) ; index. * owners
(declare-fun |old owned| (Int Int) Word)
(declare-fun $p2 () Int) ; $q0 * row.
(define-fun $t19 () Word (|old owned| 0 (+ $p2 index.)))
(declare-fun last1 () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod last1 owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= last1 (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 last1))))
(declare-fun last2 () Int)
(declare-fun $p4 () Int) ; $q0 * last2
(define-fun $t29 () Bool (= (+ $p2 index.) (+ $q1 $p4)))
(declare-fun $p5 () Int) ; k * last2
(declare-fun $p6 () Int) ; k * q
(declare-fun |out update| (Int Int) Word)
(declare-fun |old update| (Int Int) Word)
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ $p1 role) owners
(declare-fun $p7 () Int) ; $q2 * owners
(assert (= (+ $p1 role) (+ $p7 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ $p1 role)))))
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ row. 1)) (>= $p2 0)) (or (>= 0 row.) (>= $p2 (+ 0 $q0))) (or (>= row. (+ 0 1)) (>= 0 $p2)) (or (>= row. 0) (>= 0 (+ $q0 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ last2 1)) (>= $p4 0)) (or (>= 0 last2) (>= $p4 (+ 0 $q0))) (or (>= last2 (+ 0 1)) (>= 0 $p4)) (or (>= last2 0) (>= 0 (+ $q0 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= owners (+ row. 1)) (>= $p2 $p0)) (or (>= owners row.) (>= $p2 (+ $p0 $q0))) (or (>= row. (+ owners 1)) (>= $p0 $p2)) (or (>= row. owners) (>= $p0 (+ $q0 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= owners (+ last2 1)) (>= $p4 $p0)) (or (>= owners last2) (>= $p4 (+ $p0 $q0))) (or (>= last2 (+ owners 1)) (>= $p0 $p4)) (or (>= last2 owners) (>= $p0 (+ $q0 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= row. (+ last2 1)) (>= $p4 $p2)) (or (>= row. last2) (>= $p4 (+ $p2 $q0))) (or (>= last2 (+ row. 1)) (>= $p2 $p4)) (or (>= last2 row.) (>= $p2 (+ $q0 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ index. 1)) (>= $p1 0)) (or (>= 0 index.) (>= $p1 (+ 0 owners))) (or (>= index. (+ 0 1)) (>= 0 $p1)) (or (>= index. 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p7 0)) (or (>= 0 $q2) (>= $p7 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p7)) (or (>= $q2 0) (>= 0 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ index. 1)) (>= $p1 $p0)) (or (>= $q0 index.) (>= $p1 (+ $p0 owners))) (or (>= index. (+ $q0 1)) (>= $p0 $p1)) (or (>= index. $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p7 $p0)) (or (>= $q0 $q2) (>= $p7 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p7)) (or (>= $q2 $q0) (>= $p0 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= index. (+ $q1 1)) (>= $p3 $p1)) (or (>= index. $q1) (>= $p3 (+ $p1 owners))) (or (>= $q1 (+ index. 1)) (>= $p1 $p3)) (or (>= $q1 index.) (>= $p1 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= index. (+ $q2 1)) (>= $p7 $p1)) (or (>= index. $q2) (>= $p7 (+ $p1 owners))) (or (>= $q2 (+ index. 1)) (>= $p1 $p7)) (or (>= $q2 index.) (>= $p1 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p7 $p3)) (or (>= $q1 $q2) (>= $p7 (+ $p3 owners))) (or (>= $q2 (+ $q1 1)) (>= $p3 $p7)) (or (>= $q2 $q1) (>= $p3 (+ owners $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ index. 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 index.))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ index. $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row. 1)) (and (or (>= 0 (+ $q0 1)) (>= $p2 0)) (or (>= 0 $q0) (>= $p2 (+ 0 row.))) (or (>= $q0 (+ 0 1)) (>= 0 $p2)) (or (>= $q0 0) (>= 0 (+ row. $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ $q0 1)) (>= $p4 0)) (or (>= 0 $q0) (>= $p4 (+ 0 last2))) (or (>= $q0 (+ 0 1)) (>= 0 $p4)) (or (>= $q0 0) (>= 0 (+ last2 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= 0 (+ k 1)) (>= $p5 0)) (or (>= 0 k) (>= $p5 (+ 0 last2))) (or (>= k (+ 0 1)) (>= 0 $p5)) (or (>= k 0) (>= 0 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ last2 1)) (and (or (>= $q0 (+ k 1)) (>= $p5 $p4)) (or (>= $q0 k) (>= $p5 (+ $p4 last2))) (or (>= k (+ $q0 1)) (>= $p4 $p5)) (or (>= k $q0) (>= $p4 (+ last2 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ last2 1)) (>= $p5 0)) (or (>= 0 last2) (>= $p5 (+ 0 k))) (or (>= last2 (+ 0 1)) (>= 0 $p5)) (or (>= last2 0) (>= 0 (+ k $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p6 0)) (or (>= 0 q) (>= $p6 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p6)) (or (>= q 0) (>= 0 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= last2 (+ q 1)) (>= $p6 $p5)) (or (>= last2 q) (>= $p6 (+ $p5 k))) (or (>= q (+ last2 1)) (>= $p5 $p6)) (or (>= q last2) (>= $p5 (+ k $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p6 0)) (or (>= 0 k) (>= $p6 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p6)) (or (>= k 0) (>= 0 (+ q $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p7 0)) (or (>= 0 owners) (>= $p7 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p7)) (or (>= owners 0) (>= 0 (+ $q2 $p7)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= row. 0))
(assert (>= q row.))
(assert (>= index. 0))
(assert (>= $q0 (+ index. 1)))
(assert (>= (+ $p1 role) k))
(assert (not (= $t19 (ite (and (>= last1 0) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q last2) $t29) (ite (and (>= (+ last1 $p5) 0) (>= (+ $p6 shared (* 2 k)) (+ last1 $p5))) (|out update| 0 (+ last1 $p5)) (|old update| 0 (+ last1 $p5))) $t19))))
(assert (or (not (and (>= (+ $p1 role) 0) (>= k (+ $p1 role 1)) (>= row. 0) (>= q row.) (= $r2 role) (= $q2 index.))) (and (>= last1 (+ $p1 role)) (>= k (+ last1 1)) (= $r1 role) (>= last2 0) (>= q last2) $t29)))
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
(declare-fun copy () Int)
(declare-fun i () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(assert (=> (> owners 0) (and (= $q0 (div (+ owners k (- 1)) owners)) (= $r0 (mod (+ owners k (- 1)) owners)))))
(assert (=> (< owners 0) (and (= $q0 (div (- (+ owners k (- 1))) (- owners))) (= $r0 (- (mod (- (+ owners k (- 1))) (- owners)))))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
(declare-fun row () Int)
(declare-fun index () Int)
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
(assert (or (and (>= copy 0) (>= 0 copy) (>= i 0) (>= (* s samples) (+ i 1))) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= 0 i)) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= (+ s (* 2 k)) (+ i 1))) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= k i)) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= k (+ i g (* g k)))) (and (>= copy 0) (>= (* owners g) (+ copy 1)) (>= i 0) (>= $q0 i)) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= (* 2 k) (+ i 1))) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= k (+ i 1)) (not (= p 1))) (and (>= row 0) (>= (+ q p) (+ row 1)) (>= index 0) (>= $q0 (+ index 1)) (>= (+ (* owners index) role) k))))
(assert (= copy 0))
(assert (= g 1))
(assert (= i 0))
(assert (= index 0))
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
