; dpverify proofs, format 2
; dpoProject/in-bounds: every access is word-aligned and inside its region, and no size is divided by zero.
; For k 1.., owners 1.., and any role, q, shared, s and samples.
(set-logic ALL)

; g=1 p=0, g=1 p=1: the copy to word index of gradient[].leaf stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun owner () Int)
(declare-fun index () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= (+ owners k (- 1)) (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
(declare-fun $p1 () Int) ; index * owners
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ index 1)) (>= $p1 0)) (or (>= 0 index) (>= $p1 (+ 0 owners))) (or (>= index (+ 0 1)) (>= 0 $p1)) (or (>= index 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ index 1)) (>= $p1 $p0)) (or (>= $q0 index) (>= $p1 (+ $p0 owners))) (or (>= index (+ $q0 1)) (>= $p0 $p1)) (or (>= index $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ index 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 index))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ index $p1)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= owner 0))
(assert (>= owners (+ owner 1)))
(assert (>= index 0))
(assert (>= $q0 (+ index 1)))
(assert (>= k (+ $p1 owner 1)))
(assert (not (and (>= owner 0) (>= owners (+ owner 1)) (>= index 0) (>= $q0 index) (>= (+ $p1 owner) 0) (>= k (+ $p1 owner)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=0, g=1 p=1: the store to word index of gradient[].leaf stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun owner () Int)
(declare-fun index () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= (+ owners k (- 1)) (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
(declare-fun $p1 () Int) ; index * owners
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ index 1)) (>= $p1 0)) (or (>= 0 index) (>= $p1 (+ 0 owners))) (or (>= index (+ 0 1)) (>= 0 $p1)) (or (>= index 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ index 1)) (>= $p1 $p0)) (or (>= $q0 index) (>= $p1 (+ $p0 owners))) (or (>= index (+ $q0 1)) (>= $p0 $p1)) (or (>= index $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ index 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 index))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ index $p1)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= owner 0))
(assert (>= owners (+ owner 1)))
(assert (>= index 0))
(assert (>= $q0 (+ index 1)))
(assert (>= (+ $p1 owner) k))
(assert (not (and (>= owner 0) (>= owners (+ owner 1)) (>= index 0) (>= $q0 index))))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=0, g=1 p=1: the copy to word div((owners + k - 1), owners) of gradient[].leaf stays in bounds and aligned
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun owner () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= (+ owners k (- 1)) (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= owner 0))
(assert (>= owners (+ owner 1)))
(assert (not (and (>= owner 0) (>= owners (+ owner 1)) (>= $q0 0) (>= k 0))))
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
