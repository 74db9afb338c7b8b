; dpverify proofs, format 2
; binary64/commuting: addition commutes.
(set-logic ALL)

; x + y is y + x
(push 1)
(declare-const x Float64)
(declare-const y Float64)
(assert (distinct (fp.add RNE x y) (fp.add RNE y x)))
(set-info :status unsat)
(check-sat)
(pop 1)
