; dpverify proofs, format 2
; dpoUpdate/in-bounds: every access is word-aligned and inside its region, and no size is divided by zero.
; For k 1.., owners 1.., and any role, q, shared, s and samples.
(set-logic ALL)

; g=0 p=0, g=0 p=1: the divide to word (q*k + shared + k + c) of update stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c () Int)
(declare-fun $p0 () Int) ; k * q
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
(assert (>= c 0))
(assert (>= k (+ c 1)))
(assert (not (and (>= (+ $p0 shared k c) 0) (>= k c) (>= c 0) (>= k 0))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0, g=1 p=0: the copy to word 0 of update stays in bounds and aligned
; g=0 p=0, g=1 p=0: the copy to word 0 of parameters stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun $p0 () Int) ; k * q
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
(assert (not (or (= k 0) (and (>= k 1) (>= (+ $p0 shared k 1) 0)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: the copy to word (q*k + k) of update stays in bounds and aligned
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: the copy to word 0 of shared stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun $p0 () Int) ; k * q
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
(assert (not (or (= shared 0) (and (>= shared 1) (>= (+ $p0 k) 0) (>= (+ k 1) 0)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0, g=1 p=0: the copy to word (row*k + k + c) of update stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= c (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c))))
(declare-fun row () Int)
(declare-fun $p1 () Int) ; k * row
(declare-fun $p2 () Int) ; k * q
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun $p4 () Int) ; $q1 * row
(declare-fun $p5 () Int) ; $q1 * q
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row 1)) (>= $p1 0)) (or (>= 0 row) (>= $p1 (+ 0 k))) (or (>= row (+ 0 1)) (>= 0 $p1)) (or (>= row 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p2 0)) (or (>= 0 q) (>= $p2 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p2)) (or (>= q 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row (+ q 1)) (>= $p2 $p1)) (or (>= row q) (>= $p2 (+ $p1 k))) (or (>= q (+ row 1)) (>= $p1 $p2)) (or (>= q row) (>= $p1 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 row))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ row $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= 0 (+ $q1 1)) (>= $p4 0)) (or (>= 0 $q1) (>= $p4 (+ 0 row))) (or (>= $q1 (+ 0 1)) (>= 0 $p4)) (or (>= $q1 0) (>= 0 (+ row $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= k (+ $q1 1)) (>= $p4 $p1)) (or (>= k $q1) (>= $p4 (+ $p1 row))) (or (>= $q1 (+ k 1)) (>= $p1 $p4)) (or (>= $q1 k) (>= $p1 (+ row $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ q $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ $q1 1)) (>= $p5 0)) (or (>= 0 $q1) (>= $p5 (+ 0 q))) (or (>= $q1 (+ 0 1)) (>= 0 $p5)) (or (>= $q1 0) (>= 0 (+ q $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= k (+ $q1 1)) (>= $p5 $p2)) (or (>= k $q1) (>= $p5 (+ $p2 q))) (or (>= $q1 (+ k 1)) (>= $p2 $p5)) (or (>= $q1 k) (>= $p2 (+ q $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ row 1)) (>= $p4 0)) (or (>= 0 row) (>= $p4 (+ 0 $q1))) (or (>= row (+ 0 1)) (>= 0 $p4)) (or (>= row 0) (>= 0 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ q 1)) (>= $p5 0)) (or (>= 0 q) (>= $p5 (+ 0 $q1))) (or (>= q (+ 0 1)) (>= 0 $p5)) (or (>= q 0) (>= 0 (+ $q1 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ row 1)) (>= $p4 $p3)) (or (>= owners row) (>= $p4 (+ $p3 $q1))) (or (>= row (+ owners 1)) (>= $p3 $p4)) (or (>= row owners) (>= $p3 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ q 1)) (>= $p5 $p3)) (or (>= owners q) (>= $p5 (+ $p3 $q1))) (or (>= q (+ owners 1)) (>= $p3 $p5)) (or (>= q owners) (>= $p3 (+ $q1 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= row (+ q 1)) (>= $p5 $p4)) (or (>= row q) (>= $p5 (+ $p4 $q1))) (or (>= q (+ row 1)) (>= $p4 $p5)) (or (>= q row) (>= $p4 (+ $q1 $p5)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c 0))
(assert (>= k (+ c 1)))
(assert (= $r0 role))
(assert (>= row 0))
(assert (>= q (+ row 1)))
(assert (not (and (>= (+ $p1 k c) 0) (>= (+ $p2 shared k) (+ $p1 c)) (>= (+ $p4 $q0) 0) (>= $p5 (+ $p4 $q0 1)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: the store to word (q*k + shared + 2*k) of update stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun $p0 () Int) ; k * q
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
(assert (>= 0 (+ $p0 shared (* 2 k) 1)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=0, g=1 p=0: the copy to word (row*div((owners + k - 1), owners) + div(c, owners)) of owned stays in bounds and
;   aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= c (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c))))
(declare-fun row () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p1 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p1 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun $p2 () Int) ; $q1 * row
(declare-fun $p3 () Int) ; $q1 * q
(declare-fun $p4 () Int) ; k * row
(declare-fun $p5 () Int) ; k * q
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p1 0)) (or (>= 0 $q1) (>= $p1 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p1)) (or (>= $q1 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p1 $p0)) (or (>= $q0 $q1) (>= $p1 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p1)) (or (>= $q1 $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ $q1 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ row 1)) (>= $p2 0)) (or (>= 0 row) (>= $p2 (+ 0 $q1))) (or (>= row (+ 0 1)) (>= 0 $p2)) (or (>= row 0) (>= 0 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ q 1)) (>= $p3 0)) (or (>= 0 q) (>= $p3 (+ 0 $q1))) (or (>= q (+ 0 1)) (>= 0 $p3)) (or (>= q 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ row 1)) (>= $p2 $p1)) (or (>= owners row) (>= $p2 (+ $p1 $q1))) (or (>= row (+ owners 1)) (>= $p1 $p2)) (or (>= row owners) (>= $p1 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ q 1)) (>= $p3 $p1)) (or (>= owners q) (>= $p3 (+ $p1 $q1))) (or (>= q (+ owners 1)) (>= $p1 $p3)) (or (>= q owners) (>= $p1 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= row (+ q 1)) (>= $p3 $p2)) (or (>= row q) (>= $p3 (+ $p2 $q1))) (or (>= q (+ row 1)) (>= $p2 $p3)) (or (>= q row) (>= $p2 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= 0 (+ $q1 1)) (>= $p2 0)) (or (>= 0 $q1) (>= $p2 (+ 0 row))) (or (>= $q1 (+ 0 1)) (>= 0 $p2)) (or (>= $q1 0) (>= 0 (+ row $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= 0 (+ k 1)) (>= $p4 0)) (or (>= 0 k) (>= $p4 (+ 0 row))) (or (>= k (+ 0 1)) (>= 0 $p4)) (or (>= k 0) (>= 0 (+ row $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= $q1 (+ k 1)) (>= $p4 $p2)) (or (>= $q1 k) (>= $p4 (+ $p2 row))) (or (>= k (+ $q1 1)) (>= $p2 $p4)) (or (>= k $q1) (>= $p2 (+ row $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 q))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ q $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p5 0)) (or (>= 0 k) (>= $p5 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p5)) (or (>= k 0) (>= 0 (+ q $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= $q1 (+ k 1)) (>= $p5 $p3)) (or (>= $q1 k) (>= $p5 (+ $p3 q))) (or (>= k (+ $q1 1)) (>= $p3 $p5)) (or (>= k $q1) (>= $p3 (+ q $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row 1)) (>= $p4 0)) (or (>= 0 row) (>= $p4 (+ 0 k))) (or (>= row (+ 0 1)) (>= 0 $p4)) (or (>= row 0) (>= 0 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p5 0)) (or (>= 0 q) (>= $p5 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p5)) (or (>= q 0) (>= 0 (+ k $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row (+ q 1)) (>= $p5 $p4)) (or (>= row q) (>= $p5 (+ $p4 k))) (or (>= q (+ row 1)) (>= $p4 $p5)) (or (>= q row) (>= $p4 (+ k $p5)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c 0))
(assert (>= k (+ c 1)))
(assert (= $r0 role))
(assert (>= row 0))
(assert (>= q (+ row 1)))
(assert (not (and (>= (+ $p2 $q0) 0) (>= $p3 (+ $p2 $q0 1)) (>= (+ $p4 k c) 0) (>= (+ $p5 shared k) (+ $p4 c)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=1, g=1 p=1: the copy to word (row*k + c) of update stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= c (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c))))
(declare-fun row () Int)
(declare-fun $p1 () Int) ; k * row
(declare-fun $p2 () Int) ; k * q
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p3 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p3 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun $p4 () Int) ; $q1 * row
(declare-fun $p5 () Int) ; $q1 * q
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p3 $p0)) (or (>= $q0 $q1) (>= $p3 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q1 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row 1)) (>= $p1 0)) (or (>= 0 row) (>= $p1 (+ 0 k))) (or (>= row (+ 0 1)) (>= 0 $p1)) (or (>= row 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p2 0)) (or (>= 0 q) (>= $p2 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p2)) (or (>= q 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row (+ q 1)) (>= $p2 $p1)) (or (>= row q) (>= $p2 (+ $p1 k))) (or (>= q (+ row 1)) (>= $p1 $p2)) (or (>= q row) (>= $p1 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 row))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ row $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= 0 (+ $q1 1)) (>= $p4 0)) (or (>= 0 $q1) (>= $p4 (+ 0 row))) (or (>= $q1 (+ 0 1)) (>= 0 $p4)) (or (>= $q1 0) (>= 0 (+ row $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= k (+ $q1 1)) (>= $p4 $p1)) (or (>= k $q1) (>= $p4 (+ $p1 row))) (or (>= $q1 (+ k 1)) (>= $p1 $p4)) (or (>= $q1 k) (>= $p1 (+ row $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ q $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ $q1 1)) (>= $p5 0)) (or (>= 0 $q1) (>= $p5 (+ 0 q))) (or (>= $q1 (+ 0 1)) (>= 0 $p5)) (or (>= $q1 0) (>= 0 (+ q $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= k (+ $q1 1)) (>= $p5 $p2)) (or (>= k $q1) (>= $p5 (+ $p2 q))) (or (>= $q1 (+ k 1)) (>= $p2 $p5)) (or (>= $q1 k) (>= $p2 (+ q $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ row 1)) (>= $p4 0)) (or (>= 0 row) (>= $p4 (+ 0 $q1))) (or (>= row (+ 0 1)) (>= 0 $p4)) (or (>= row 0) (>= 0 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ q 1)) (>= $p5 0)) (or (>= 0 q) (>= $p5 (+ 0 $q1))) (or (>= q (+ 0 1)) (>= 0 $p5)) (or (>= q 0) (>= 0 (+ $q1 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ row 1)) (>= $p4 $p3)) (or (>= owners row) (>= $p4 (+ $p3 $q1))) (or (>= row (+ owners 1)) (>= $p3 $p4)) (or (>= row owners) (>= $p3 (+ $q1 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ q 1)) (>= $p5 $p3)) (or (>= owners q) (>= $p5 (+ $p3 $q1))) (or (>= q (+ owners 1)) (>= $p3 $p5)) (or (>= q owners) (>= $p3 (+ $q1 $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= row (+ q 1)) (>= $p5 $p4)) (or (>= row q) (>= $p5 (+ $p4 $q1))) (or (>= q (+ row 1)) (>= $p4 $p5)) (or (>= q row) (>= $p4 (+ $q1 $p5)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c 0))
(assert (>= k (+ c 1)))
(assert (= $r0 role))
(assert (>= row 0))
(assert (>= q row))
(assert (not (and (>= (+ $p1 c) 0) (>= (+ $p2 shared (* 2 k)) (+ $p1 c)) (>= (+ $p4 $q0) 0) (>= (+ $p5 $q1) (+ $p4 $q0 1)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=1, g=1 p=1: the copy to word (row*div((owners + k - 1), owners) + div(c, owners)) of owned stays in bounds and
;   aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= c (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c))))
(declare-fun row () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p1 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p1 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun $p2 () Int) ; $q1 * row
(declare-fun $p3 () Int) ; $q1 * q
(declare-fun $p4 () Int) ; k * row
(declare-fun $p5 () Int) ; k * q
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p1 0)) (or (>= 0 $q1) (>= $p1 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p1)) (or (>= $q1 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p1 $p0)) (or (>= $q0 $q1) (>= $p1 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p1)) (or (>= $q1 $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ $q1 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ row 1)) (>= $p2 0)) (or (>= 0 row) (>= $p2 (+ 0 $q1))) (or (>= row (+ 0 1)) (>= 0 $p2)) (or (>= row 0) (>= 0 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ q 1)) (>= $p3 0)) (or (>= 0 q) (>= $p3 (+ 0 $q1))) (or (>= q (+ 0 1)) (>= 0 $p3)) (or (>= q 0) (>= 0 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ row 1)) (>= $p2 $p1)) (or (>= owners row) (>= $p2 (+ $p1 $q1))) (or (>= row (+ owners 1)) (>= $p1 $p2)) (or (>= row owners) (>= $p1 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= owners (+ q 1)) (>= $p3 $p1)) (or (>= owners q) (>= $p3 (+ $p1 $q1))) (or (>= q (+ owners 1)) (>= $p1 $p3)) (or (>= q owners) (>= $p1 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= row (+ q 1)) (>= $p3 $p2)) (or (>= row q) (>= $p3 (+ $p2 $q1))) (or (>= q (+ row 1)) (>= $p2 $p3)) (or (>= q row) (>= $p2 (+ $q1 $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= 0 (+ $q1 1)) (>= $p2 0)) (or (>= 0 $q1) (>= $p2 (+ 0 row))) (or (>= $q1 (+ 0 1)) (>= 0 $p2)) (or (>= $q1 0) (>= 0 (+ row $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= 0 (+ k 1)) (>= $p4 0)) (or (>= 0 k) (>= $p4 (+ 0 row))) (or (>= k (+ 0 1)) (>= 0 $p4)) (or (>= k 0) (>= 0 (+ row $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ row 1)) (and (or (>= $q1 (+ k 1)) (>= $p4 $p2)) (or (>= $q1 k) (>= $p4 (+ $p2 row))) (or (>= k (+ $q1 1)) (>= $p2 $p4)) (or (>= k $q1) (>= $p2 (+ row $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ $q1 1)) (>= $p3 0)) (or (>= 0 $q1) (>= $p3 (+ 0 q))) (or (>= $q1 (+ 0 1)) (>= 0 $p3)) (or (>= $q1 0) (>= 0 (+ q $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p5 0)) (or (>= 0 k) (>= $p5 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p5)) (or (>= k 0) (>= 0 (+ q $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= $q1 (+ k 1)) (>= $p5 $p3)) (or (>= $q1 k) (>= $p5 (+ $p3 q))) (or (>= k (+ $q1 1)) (>= $p3 $p5)) (or (>= k $q1) (>= $p3 (+ q $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ row 1)) (>= $p4 0)) (or (>= 0 row) (>= $p4 (+ 0 k))) (or (>= row (+ 0 1)) (>= 0 $p4)) (or (>= row 0) (>= 0 (+ k $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p5 0)) (or (>= 0 q) (>= $p5 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p5)) (or (>= q 0) (>= 0 (+ k $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= row (+ q 1)) (>= $p5 $p4)) (or (>= row q) (>= $p5 (+ $p4 k))) (or (>= q (+ row 1)) (>= $p4 $p5)) (or (>= q row) (>= $p4 (+ k $p5)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c 0))
(assert (>= k (+ c 1)))
(assert (= $r0 role))
(assert (>= row 0))
(assert (>= q row))
(assert (not (and (>= (+ $p2 $q0) 0) (>= (+ $p3 $q1) (+ $p2 $q0 1)) (>= (+ $p4 c) 0) (>= (+ $p5 shared (* 2 k)) (+ $p4 c)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=0 p=1, g=1 p=1: the store to word c of assemble.result stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c () Int)
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c 0))
(assert (>= k (+ c 1)))
(assert (not (and (>= c 0) (>= k (+ c 1)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=0, g=1 p=1: the divide to word (q*k + shared + k + c) of update stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= c (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c))))
(declare-fun $p1 () Int) ; k * q
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p2 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p2 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p2 0)) (or (>= 0 $q1) (>= $p2 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p2)) (or (>= $q1 0) (>= 0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p2 $p0)) (or (>= $q0 $q1) (>= $p2 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p2)) (or (>= $q1 $q0) (>= $p0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p1 0)) (or (>= 0 q) (>= $p1 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p1)) (or (>= q 0) (>= 0 (+ k $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ q $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p2 0)) (or (>= 0 owners) (>= $p2 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p2)) (or (>= owners 0) (>= 0 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c 0))
(assert (>= k (+ c 1)))
(assert (= $r0 role))
(assert (not (and (>= (+ $p1 shared k c) 0) (>= k c) (>= role 0) (>= owners (+ role 1)) (>= $q0 0) (>= $q1 $q0) (>= $q1 0))))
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
