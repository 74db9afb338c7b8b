; dpverify proofs, format 2
; ownership/padding-past-k: an owner's slots hold its own coordinates first, and are padding exactly when the
;   coordinate is k or more.
; For k 1.., owners 1.., and any role, q, shared, s and samples.
; Rests on ownership/no-error.
(set-logic ALL)

; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: it is never so that owner owner's slot index is not padding, yet holds a
;   coordinate that it does not own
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
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod k owners
(declare-fun $p2 () Int) ; $q1 * owners
(assert (= k (+ $p2 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 k))))
(define-fun $t22 () Int (ite (>= $r1 (+ owner 1)) 1 0))
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod (+ $p1 owner) owners
(declare-fun $p3 () Int) ; $q2 * owners
(assert (= (+ $p1 owner) (+ $p3 $r2)))
(assert (=> (> owners 0) (and (<= 0 $r2) (< $r2 owners))))
(assert (=> (< owners 0) (and (< owners $r2) (<= $r2 0))))
(assert (=> (= owners 0) (and (= $q2 0) (= $r2 (+ $p1 owner)))))
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ index 1)) (>= $p1 0)) (or (>= 0 index) (>= $p1 (+ 0 owners))) (or (>= index (+ 0 1)) (>= 0 $p1)) (or (>= index 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p2 0)) (or (>= 0 $q1) (>= $p2 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p2)) (or (>= $q1 0) (>= 0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q2 1)) (>= $p3 0)) (or (>= 0 $q2) (>= $p3 (+ 0 owners))) (or (>= $q2 (+ 0 1)) (>= 0 $p3)) (or (>= $q2 0) (>= 0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ index 1)) (>= $p1 $p0)) (or (>= $q0 index) (>= $p1 (+ $p0 owners))) (or (>= index (+ $q0 1)) (>= $p0 $p1)) (or (>= index $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p2 $p0)) (or (>= $q0 $q1) (>= $p2 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p2)) (or (>= $q1 $q0) (>= $p0 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p3 $p0)) (or (>= $q0 $q2) (>= $p3 (+ $p0 owners))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p3)) (or (>= $q2 $q0) (>= $p0 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= index (+ $q1 1)) (>= $p2 $p1)) (or (>= index $q1) (>= $p2 (+ $p1 owners))) (or (>= $q1 (+ index 1)) (>= $p1 $p2)) (or (>= $q1 index) (>= $p1 (+ owners $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= index (+ $q2 1)) (>= $p3 $p1)) (or (>= index $q2) (>= $p3 (+ $p1 owners))) (or (>= $q2 (+ index 1)) (>= $p1 $p3)) (or (>= $q2 index) (>= $p1 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p3 $p2)) (or (>= $q1 $q2) (>= $p3 (+ $p2 owners))) (or (>= $q2 (+ $q1 1)) (>= $p2 $p3)) (or (>= $q2 $q1) (>= $p2 (+ owners $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ index 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 index))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ index $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p2 0)) (or (>= 0 owners) (>= $p2 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p2)) (or (>= owners 0) (>= 0 (+ $q1 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ owners 1)) (>= $p3 0)) (or (>= 0 owners) (>= $p3 (+ 0 $q2))) (or (>= owners (+ 0 1)) (>= 0 $p3)) (or (>= owners 0) (>= 0 (+ $q2 $p3)))))) ; lemma ordered-products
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
(assert (not (and (ite (>= k (+ $p1 owner 1)) (>= (+ $q1 $t22) (+ index 1)) (>= index (+ $q1 $t22))) (or (>= (+ $p1 owner) k) (= $r2 owner)))))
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
(declare-fun owner () Int)
(declare-fun index () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(assert (=> (> owners 0) (and (= $q0 (div (+ owners k (- 1)) owners)) (= $r0 (mod (+ owners k (- 1)) owners)))))
(assert (=> (< owners 0) (and (= $q0 (div (- (+ owners k (- 1))) (- owners))) (= $r0 (- (mod (- (+ owners k (- 1))) (- owners)))))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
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
(assert (>= owner 0))
(assert (>= owners (+ owner 1)))
(assert (>= index 0))
(assert (>= $q0 (+ index 1)))
(assert (= g 1))
(assert (= index 0))
(assert (= k 1))
(assert (= owner 0))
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
