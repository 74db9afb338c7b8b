; dpverify proofs, format 2
; arithmetic/functions: what is assumed of a power of two and of a shuffle follows from what they are.
(set-logic ALL)

; the least power of two from x on is 1, or twice one that is below x
(push 1)
(declare-fun x () Int)
(declare-fun power.above (Int) Int)
(declare-fun half () Int)
(assert (not (or (not (and (>= (power.above x) x) (or (= (power.above x) 1) (and (= (* 2 half) (power.above x)) (>= half 1) (>= x (+ half 1)))))) (ite (>= 1 x) (= (power.above x) 1) (and (>= (power.above x) x) (>= (* 2 x) (+ (power.above x) 2)))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; by induction: 2 ** x is taken to be 1 up to x = 0
(push 1)
(declare-fun x () Int)
(declare-fun |power.of?2d?two| (Int) Int)
(define-fun $t2 () Bool (= (|power.of?2d?two| x) 1))
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (|power.of?2d?two| x) 2
(assert (= (|power.of?2d?two| x) (+ (* 2 $q0) $r0)))
(assert (=> (> 2 0) (and (<= 0 $r0) (< $r0 2))))
(assert (=> (< 2 0) (and (< 2 $r0) (<= $r0 0))))
(assert (=> (= 2 0) (and (= $q0 0) (= $r0 (|power.of?2d?two| x)))))
(assert (not (or (not (and (>= 0 x) $t2)) (ite (>= 0 x) $t2 (and (>= (|power.of?2d?two| x) (* 2 x)) (= $r0 0))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; and from there on it doubles
(push 1)
(declare-fun x () Int)
(declare-fun |power.of?2d?two| (Int) Int)
(define-fun $t2 () Int (|power.of?2d?two| (+ x 1)))
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (|power.of?2d?two| x) 2
(assert (= (|power.of?2d?two| x) (+ (* 2 $q0) $r0)))
(assert (=> (> 2 0) (and (<= 0 $r0) (< $r0 2))))
(assert (=> (< 2 0) (and (< 2 $r0) (<= $r0 0))))
(assert (=> (= 2 0) (and (= $q0 0) (= $r0 (|power.of?2d?two| x)))))
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod $t2 2
(assert (= $t2 (+ (* 2 $q1) $r1)))
(assert (=> (> 2 0) (and (<= 0 $r1) (< $r1 2))))
(assert (=> (< 2 0) (and (< 2 $r1) (<= $r1 0))))
(assert (=> (= 2 0) (and (= $q1 0) (= $r1 $t2))))
(assert (not (or (not (and (>= x 0) (= (* 2 (|power.of?2d?two| x)) $t2) (ite (>= 0 x) (= (|power.of?2d?two| x) 1) (and (>= (|power.of?2d?two| x) (* 2 x)) (= $r0 0))))) (ite (>= 0 (+ x 1)) (= $t2 1) (and (>= $t2 (+ (* 2 x) 2)) (= $r1 0))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; a shuffle and its inverse each permute 0..size - 1
(push 1)
(declare-fun x () Int)
(declare-fun size () Int)
(declare-fun state () Int)
(declare-fun shuffle.forward (Int Int Int) Int)
(define-fun $t4 () Int (shuffle.forward state size x))
(declare-fun shuffle.back (Int Int Int) Int)
(declare-fun y () Int)
(define-fun $t7 () Int (shuffle.back state size y))
(assert (not (and (or (not (and (>= x 0) (>= size (+ x 1)))) (and (>= $t4 0) (>= size (+ $t4 1)) (= (shuffle.back state size $t4) x))) (or (not (and (>= y 0) (>= size (+ y 1)))) (and (>= $t7 0) (>= size (+ $t7 1)) (= (shuffle.forward state size $t7) y))))))
(assert (forall ((i Int)) (=> (and (<= 0 i) (< i size)) (let ((j (shuffle.forward state size i))) (and (<= 0 j) (< j size) (= (shuffle.back state size j) i))))))
(assert (forall ((i Int)) (=> (and (<= 0 i) (< i size)) (let ((j (shuffle.back state size i))) (and (<= 0 j) (< j size) (= (shuffle.forward state size j) i))))))
(set-info :status unsat)
(check-sat)
(pop 1)
