; dpverify proofs, format 2
; binary64/zero-mass: with no samples the numerators and the mass are +0, and every mean is NaN.
(set-logic ALL)

; owners' +0s add up to +0
(push 1)
(assert (distinct (fp.add RNE (_ +zero 11 53) (_ +zero 11 53)) (_ +zero 11 53)))
(set-info :status unsat)
(check-sat)
(pop 1)

; +0 / +0 is NaN
(push 1)
(assert (not (fp.isNaN (fp.div RNE (_ +zero 11 53) (_ +zero 11 53)))))
(set-info :status unsat)
(check-sat)
(pop 1)
