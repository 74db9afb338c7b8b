; dpverify proofs, format 2
; dpoMeans/in-bounds: every access is word-aligned and inside its region, and no size is divided by zero.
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
