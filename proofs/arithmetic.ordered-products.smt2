; dpverify proofs, format 1
; arithmetic/ordered-products: all that the other files assume of a product that they replace by a variable is true of
;   real products.
(set-logic ALL)

; ordered-products
(push 1)
(declare-fun y () Int)
(declare-fun x () Int)
(declare-fun $p0 () Int) ; x * y
(assert (= $p0 (* x y)))
(define-fun $ordered ((d Int) (f Int) (df Int)) Bool (and (or (not (and (>= f 0) (>= d 0))) (>= df 0)) (or (not (and (>= f 0) (>= d 1))) (>= df f)) (or (not (and (>= f 0) (>= 0 d))) (>= 0 df)) (or (not (and (>= f 0) (>= 0 (+ d 1)))) (>= 0 (+ f df)))))
(assert ($ordered y x $p0))
(assert ($ordered x y $p0))
(assert (not (and (or (not (and (>= y 0) (>= x 0))) (>= $p0 0)) (or (not (and (>= y 0) (>= x 1))) (>= $p0 y)) (or (not (and (>= y 0) (>= 0 x))) (>= 0 $p0)) (or (not (and (>= y 0) (>= 0 (+ x 1)))) (>= 0 (+ y $p0))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; widely-ordered-products
(push 1)
(declare-fun y () Int)
(declare-fun x () Int)
(declare-fun $p0 () Int) ; x * y
(assert (= $p0 (* x y)))
(define-fun $ordered ((d Int) (f Int) (df Int)) Bool (and (or (not (and (>= f 0) (>= d 0))) (>= df 0)) (or (not (and (>= f 0) (>= d 1))) (>= df f)) (or (not (and (>= f 0) (>= 0 d))) (>= 0 df)) (or (not (and (>= f 0) (>= 0 (+ d 1)))) (>= 0 (+ f df)))))
(assert ($ordered y x $p0))
(assert ($ordered x y $p0))
(assert (not (and (or (not (and (>= y 0) (>= (+ x 2) 0))) (>= (+ (* 2 y) $p0) 0)) (or (not (and (>= y 0) (>= (+ x 1) 0))) (>= (+ y $p0) 0)) (or (not (and (>= y 0) (>= x 0))) (>= $p0 0)) (or (not (and (>= y 0) (>= x 1))) (>= $p0 y)) (or (not (and (>= y 0) (>= x 2))) (>= $p0 (* 2 y))) (or (not (and (>= y 0) (>= 2 x))) (>= (* 2 y) $p0)) (or (not (and (>= y 0) (>= 1 x))) (>= y $p0)) (or (not (and (>= y 0) (>= 0 x))) (>= 0 $p0)) (or (not (and (>= y 0) (>= 0 (+ x 1)))) (>= 0 (+ y $p0))) (or (not (and (>= y 0) (>= 0 (+ x 2)))) (>= 0 (+ (* 2 y) $p0))) (or (not (and (>= 0 y) (>= (+ x 2) 0))) (>= 0 (+ (* 2 y) $p0))) (or (not (and (>= 0 y) (>= (+ x 1) 0))) (>= 0 (+ y $p0))) (or (not (and (>= 0 y) (>= x 0))) (>= 0 $p0)) (or (not (and (>= 0 y) (>= x 1))) (>= y $p0)) (or (not (and (>= 0 y) (>= x 2))) (>= (* 2 y) $p0)) (or (not (and (>= 0 y) (>= 2 x))) (>= $p0 (* 2 y))) (or (not (and (>= 0 y) (>= 1 x))) (>= $p0 y)) (or (not (and (>= 0 y) (>= 0 x))) (>= $p0 0)) (or (not (and (>= 0 y) (>= 0 (+ x 1)))) (>= (+ y $p0) 0)) (or (not (and (>= 0 y) (>= 0 (+ x 2)))) (>= (+ (* 2 y) $p0) 0)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; scaled-remainder
(push 1)
(declare-fun z () Int)
(declare-fun y () Int)
(declare-fun x () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod x y
(declare-fun $p0 () Int) ; $q0 * y
(assert (= $p0 (* $q0 y)))
(assert (= x (+ $p0 $r0)))
(assert (=> (> y 0) (and (<= 0 $r0) (< $r0 y))))
(assert (=> (< y 0) (and (< y $r0) (<= $r0 0))))
(assert (=> (= y 0) (and (= $q0 0) (= $r0 x))))
(declare-fun $p1 () Int) ; x * z
(assert (= $p1 (* x z)))
(declare-fun $p2 () Int) ; $q0 * y * z
(assert (= $p2 (* $q0 y z)))
(declare-fun $p3 () Int) ; y * z
(assert (= $p3 (* y z)))
(declare-fun $p4 () Int) ; $q0 * z
(assert (= $p4 (* $q0 z)))
(define-fun $ordered ((d Int) (f Int) (df Int)) Bool (and (or (not (and (>= f 0) (>= d 0))) (>= df 0)) (or (not (and (>= f 0) (>= d 1))) (>= df f)) (or (not (and (>= f 0) (>= 0 d))) (>= 0 df)) (or (not (and (>= f 0) (>= 0 (+ d 1)))) (>= 0 (+ f df)))))
(assert ($ordered y $q0 $p0))
(assert ($ordered $p3 $q0 $p2))
(assert ($ordered z $q0 $p4))
(assert ($ordered (- $p3 y) $q0 (- $p2 $p0)))
(assert ($ordered (- z y) $q0 (- $p4 $p0)))
(assert ($ordered (- z $p3) $q0 (- $p4 $p2)))
(assert ($ordered $q0 y $p0))
(assert ($ordered $p4 y $p2))
(assert ($ordered z y $p3))
(assert ($ordered (- $p4 $q0) y (- $p2 $p0)))
(assert ($ordered (- z $q0) y (- $p3 $p0)))
(assert ($ordered (- z $p4) y (- $p3 $p2)))
(assert ($ordered z x $p1))
(assert ($ordered x z $p1))
(assert ($ordered $p0 z $p2))
(assert ($ordered y z $p3))
(assert ($ordered $q0 z $p4))
(assert ($ordered (- $p0 x) z (- $p2 $p1)))
(assert ($ordered (- y x) z (- $p3 $p1)))
(assert ($ordered (- $q0 x) z (- $p4 $p1)))
(assert ($ordered (- y $p0) z (- $p3 $p2)))
(assert ($ordered (- $q0 $p0) z (- $p4 $p2)))
(assert ($ordered (- $q0 y) z (- $p4 $p3)))
(assert (not (or (not (and (>= z 1) (>= y 1))) (and (>= $p1 $p2) (>= (+ $p2 $p3) (+ z $p1))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; quotient-of-sum
(push 1)
(declare-fun z () Int)
(declare-fun y () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod y z
(declare-fun $p0 () Int) ; $q0 * z
(assert (= $p0 (* $q0 z)))
(assert (= y (+ $p0 $r0)))
(assert (=> (> z 0) (and (<= 0 $r0) (< $r0 z))))
(assert (=> (< z 0) (and (< z $r0) (<= $r0 0))))
(assert (=> (= z 0) (and (= $q0 0) (= $r0 y))))
(declare-fun x () Int)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ y x) z
(declare-fun $p1 () Int) ; $q1 * z
(assert (= $p1 (* $q1 z)))
(assert (= (+ y x) (+ $p1 $r1)))
(assert (=> (> z 0) (and (<= 0 $r1) (< $r1 z))))
(assert (=> (< z 0) (and (< z $r1) (<= $r1 0))))
(assert (=> (= z 0) (and (= $q1 0) (= $r1 (+ y x)))))
(declare-fun $q2 () Int) (declare-fun $r2 () Int) ; divmod x z
(declare-fun $p2 () Int) ; $q2 * z
(assert (= $p2 (* $q2 z)))
(assert (= x (+ $p2 $r2)))
(assert (=> (> z 0) (and (<= 0 $r2) (< $r2 z))))
(assert (=> (< z 0) (and (< z $r2) (<= $r2 0))))
(assert (=> (= z 0) (and (= $q2 0) (= $r2 x))))
(define-fun $ordered ((d Int) (f Int) (df Int)) Bool (and (or (not (and (>= f 0) (>= d 0))) (>= df 0)) (or (not (and (>= f 0) (>= d 1))) (>= df f)) (or (not (and (>= f 0) (>= 0 d))) (>= 0 df)) (or (not (and (>= f 0) (>= 0 (+ d 1)))) (>= 0 (+ f df)))))
(assert ($ordered z $q0 $p0))
(assert ($ordered $q0 z $p0))
(assert ($ordered $q1 z $p1))
(assert ($ordered $q2 z $p2))
(assert ($ordered (- $q1 $q0) z (- $p1 $p0)))
(assert ($ordered (- $q2 $q0) z (- $p2 $p0)))
(assert ($ordered (- $q2 $q1) z (- $p2 $p1)))
(assert ($ordered z $q1 $p1))
(assert ($ordered z $q2 $p2))
(assert (not (or (>= 0 z) (and (>= $q1 (+ $q0 $q2)) (>= (+ $q0 $q2 1) $q1)))))
(set-info :status unsat)
(check-sat)
(pop 1)
