; dpverify proofs, format 2
; arithmetic/choices: a choice may be moved out of any operation.
(set-logic ALL)

; for any f
(push 1)
(declare-fun x () Int)
(declare-fun y () Int)
(declare-fun z () Int)
(define-fun $t3 () Int (ite (>= x 1) y z))
(declare-fun f (Int) Int)
(define-fun $t5 () Int (ite (>= x 1) (f y) (f z)))
(assert (not (= (f $t3) $t5)))
(set-info :status unsat)
(check-sat)
(pop 1)
