; dpverify proofs, format 2
; binary64/adding-zero: adding +0 changes nothing but -0, so assembling by sum is wrong and by selection right.
(set-logic ALL)

; x + +0 is x, unless x is -0
(push 1)
(declare-const x Float64)
(assert (distinct x (_ -zero 11 53)))
(assert (distinct (fp.add RNE x (_ +zero 11 53)) x))
(set-info :status unsat)
(check-sat)
(pop 1)

; -0 + +0 is +0
(push 1)
(assert (distinct (fp.add RNE (_ -zero 11 53) (_ +zero 11 53)) (_ +zero 11 53)))
(set-info :status unsat)
(check-sat)
(pop 1)

; if p, the other owners offer +0: some parameter does not survive the sum
(push 1)
(declare-const x Float64)
(assert (distinct (fp.add RNE x (_ +zero 11 53)) x))
(set-info :status sat)
(check-sat)
(pop 1)

; if not p, every owner offers its copy: two owners' sum is wrong even for 1.0
(push 1)
(declare-const x Float64)
(assert (= x (fp #b0 #b01111111111 #x0000000000000)))
(assert (distinct (fp.add RNE x x) x))
(set-info :status sat)
(check-sat)
(pop 1)

; of two offers with one ownership word set, selection gives the owner's, whatever the other is
(push 1)
(declare-const owns0 Bool)
(declare-const owns1 Bool)
(declare-const x Float64)
(declare-const offer0 Float64)
(declare-const offer1 Float64)
(assert (xor owns0 owns1))
(assert (and (=> owns0 (= offer0 x)) (=> owns1 (= offer1 x))))
(assert (distinct (ite owns0 offer0 offer1) x))
(set-info :status unsat)
(check-sat)
(pop 1)
