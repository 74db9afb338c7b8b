; dpverify proofs, format 1
; arithmetic/ordered-products: all that the other files assume of a product that they replace by a variable is true of
;   real products.
(set-logic ALL)

; $ordered, in its usual form, holds of x, y and x*y
(push 1)
(declare-const x Int)
(declare-const y Int)
(define-fun $ordered ((d Int) (f Int) (df Int)) Bool (and (=> (and (>= f 0) (>= d 0)) (>= df 0)) (=> (and (>= f 0) (>= d 1)) (>= df f)) (=> (and (>= f 0) (<= d 0)) (<= df 0)) (=> (and (>= f 0) (<= d (- 1))) (<= df (- f)))))
(assert (not ($ordered x y (* x y))))
(set-info :status unsat)
(check-sat)
(pop 1)

; $ordered, in its wide form, holds of x, y and x*y
(push 1)
(declare-const x Int)
(declare-const y Int)
(define-fun $ordered ((d Int) (f Int) (df Int)) Bool (and (=> (and (>= f 0) (>= d (- 2))) (>= df (* (- 2) f))) (=> (and (>= f 0) (>= d (- 1))) (>= df (- f))) (=> (and (>= f 0) (>= d 0)) (>= df 0)) (=> (and (>= f 0) (>= d 1)) (>= df f)) (=> (and (>= f 0) (>= d 2)) (>= df (* 2 f))) (=> (and (>= f 0) (<= d (- 2))) (<= df (* (- 2) f))) (=> (and (>= f 0) (<= d (- 1))) (<= df (- f))) (=> (and (>= f 0) (<= d 0)) (<= df 0)) (=> (and (>= f 0) (<= d 1)) (<= df f)) (=> (and (>= f 0) (<= d 2)) (<= df (* 2 f))) (=> (and (<= f 0) (>= d (- 2))) (<= df (* (- 2) f))) (=> (and (<= f 0) (>= d (- 1))) (<= df (- f))) (=> (and (<= f 0) (>= d 0)) (<= df 0)) (=> (and (<= f 0) (>= d 1)) (<= df f)) (=> (and (<= f 0) (>= d 2)) (<= df (* 2 f))) (=> (and (<= f 0) (<= d (- 2))) (>= df (* (- 2) f))) (=> (and (<= f 0) (<= d (- 1))) (>= df (- f))) (=> (and (<= f 0) (<= d 0)) (>= df 0)) (=> (and (<= f 0) (<= d 1)) (>= df f)) (=> (and (<= f 0) (<= d 2)) (>= df (* 2 f)))))
(assert (not ($ordered x y (* x y))))
(set-info :status unsat)
(check-sat)
(pop 1)
