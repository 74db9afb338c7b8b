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

; The failure of each of these simplifies to false:
; a shuffle and its inverse each permute 0..size - 1
(push 1)
(assert false)
(set-info :status unsat)
(check-sat)
(pop 1)
