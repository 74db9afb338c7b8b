; dpverify proofs, format 2
; summaries/last-write: if any round of a loop writes a cell, then one round is the last to do so.
(set-logic ALL)

; by induction: with no rounds, any will do
(push 1)
(declare-fun limit () Int)
(declare-fun w () Int)
(declare-fun |writes the cell| (Int) Bool)
(declare-fun last () Int)
(assert (not (or (>= limit 1) (not (and (>= w 0) (>= limit (+ w 1)) (|writes the cell| w))) (and (>= last w) (>= limit (+ last 1)) (|writes the cell| last)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; one more round is the last if it writes the cell, and else the same one is
(push 1)
(declare-fun w () Int)
(declare-fun limit () Int)
(declare-fun |writes the cell| (Int) Bool)
(declare-fun last () Int)
(define-fun $t4 () Int (ite (|writes the cell| limit) limit last))
(assert (not (or (not (or (not (and (>= w 0) (>= limit (+ w 1)) (|writes the cell| w))) (and (>= last w) (>= limit (+ last 1)) (|writes the cell| last)))) (not (and (>= w 0) (>= limit w) (|writes the cell| w))) (and (>= $t4 w) (>= limit $t4) (|writes the cell| $t4)))))
(set-info :status unsat)
(check-sat)
(pop 1)
