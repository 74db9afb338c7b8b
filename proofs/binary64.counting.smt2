; dpverify proofs, format 2
; binary64/counting: counting by adding 1.0 is exact up to 2^53, and no further.
(set-logic ALL)

; for a whole m from 0 to 2^53 - 1, m + 1.0 is exact: rounding it up and down give the same
(push 1)
(declare-const m Float64)
(assert (and (fp.leq (_ +zero 11 53) m) (fp.lt m (fp #b0 #b10000110100 #x0000000000000)) (= (fp.roundToIntegral RTZ m) m)))
(assert (distinct (fp.add RTP m (fp #b0 #b01111111111 #x0000000000000)) (fp.add RTN m (fp #b0 #b01111111111 #x0000000000000))))
(set-info :status unsat)
(check-sat)
(pop 1)

; 2^53 + 1.0 is 2^53
(push 1)
(assert (distinct (fp.add RNE (fp #b0 #b10000110100 #x0000000000000) (fp #b0 #b01111111111 #x0000000000000)) (fp #b0 #b10000110100 #x0000000000000)))
(set-info :status unsat)
(check-sat)
(pop 1)
