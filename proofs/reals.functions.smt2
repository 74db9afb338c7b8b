; dpverify proofs, format 2
; reals/functions: what is assumed of these functions follows from what they are.
(set-logic ALL)

; v is abs
(push 1)
(declare-const x Real)
(declare-const y Real)
(declare-const z Real)
(declare-const m Real)
(declare-const v Real)
(assert (and (>= v 0.0) (or (= v x) (= v (- x)))))
(assert (not (and true
  (= v (ite (>= x 0.0) x (- x))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; v is floor
(push 1)
(declare-const x Real)
(declare-const y Real)
(declare-const z Real)
(declare-const m Real)
(declare-const v Real)
(assert (= v (to_real (to_int x))))
(assert (not (and true
  (<= v x)
  (< x (+ v 1.0)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; v is max
(push 1)
(declare-const x Real)
(declare-const y Real)
(declare-const z Real)
(declare-const m Real)
(declare-const v Real)
(assert (= v (ite (> x y) x y)))
(assert (not (and true
  (>= v x)
  (>= v y)
  (or (= v x) (= v y)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; v is inverse
(push 1)
(declare-const x Real)
(declare-const y Real)
(declare-const z Real)
(declare-const m Real)
(declare-const v Real)
(assert (= v (ite (= x 0.0) 0.0 (/ 1.0 x))))
(assert (not (and true
  (ite (= x 0.0) (= v 0.0) (= (* v x) 1.0)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; v is root
(push 1)
(declare-const x Real)
(declare-const y Real)
(declare-const z Real)
(declare-const m Real)
(declare-const v Real)
(assert (and (>= v 0.0) (or (< x 0.0) (= (* v v) x))))
(assert (not (and true
  (=> (>= x 0.0) (= (* v v) x)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; v is sqrt
(push 1)
(declare-const x Real)
(declare-const y Real)
(declare-const z Real)
(declare-const m Real)
(declare-const v Real)
(assert (and (>= x 0.0) (and (>= v 0.0) (or (< x 0.0) (= (* v v) x)))))
(assert (not (and true
  (= (* v v) x))))
(set-info :status unsat)
(check-sat)
(pop 1)

; a maximum of more values is one of two, the first of which is a maximum
(push 1)
(declare-const x Real)
(declare-const y Real)
(declare-const z Real)
(declare-const m Real)
(declare-const v Real)
(assert (and (>= m x) (>= m y) (or (= m x) (= m y)) (>= v m) (>= v z) (or (= v m) (= v z))))
(assert (not (and true
  (>= v x)
  (>= v y)
  (>= v z)
  (or (= v x) (= v y) (= v z)))))
(set-info :status unsat)
(check-sat)
(pop 1)
