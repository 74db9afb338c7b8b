; dpverify proofs, format 2
; arithmetic/crossing: below any count there is an index at which a condition stops holding, or else the first or last
;   will do.
(set-logic ALL)

; by induction: for a count of 1 or less, take 0
(push 1)
(declare-fun y () Int)
(declare-fun holds (Int) Bool)
(assert (not (or (>= y 2) (>= 0 y) (and (>= y 1) (or (= y 1) (not (holds 1)))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; if x does for y, then x or y does for y + 1
(push 1)
(declare-fun y () Int)
(declare-fun x () Int)
(declare-fun holds (Int) Bool)
(assert (not (or (not (and (>= y 1) (or (>= 0 y) (and (>= x 0) (>= y (+ x 1)) (or (= x 0) (holds x)) (or (= y (+ x 1)) (not (holds (+ x 1)))))))) (>= 0 (+ y 1)) (and (>= x 0) (>= y x) (or (= x 0) (holds x)) (or (= y x) (not (holds (+ x 1))))) (and (>= y 0) (or (= y 0) (holds y))))))
(set-info :status unsat)
(check-sat)
(pop 1)
