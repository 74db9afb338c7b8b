; dpverify proofs, format 2
; arithmetic/products-and-quotients: all that the other files assume of a product or quotient that they replace by a
;   variable is true of real ones.
(set-logic ALL)

; ordered-products
(push 1)
(declare-fun z () Int)
(declare-fun y () Int)
(declare-fun x () Int)
(assert (not (or (>= 0 (+ z 1)) (and (or (>= y (+ x 1)) (>= (* z x) (* z y))) (or (>= y x) (>= (* z x) (+ z (* z y)))) (or (>= x (+ y 1)) (>= (* z y) (* z x))) (or (>= x y) (>= (* z y) (+ z (* z x))))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; widely-ordered-products
(push 1)
(declare-fun z () Int)
(declare-fun y () Int)
(declare-fun x () Int)
(define-fun $t3 () Bool (>= (+ (* 2 z) (* z x)) (* z y)))
(define-fun $t4 () Bool (>= (+ z (* z x)) (* z y)))
(define-fun $t5 () Bool (>= (* z x) (+ z (* z y))))
(define-fun $t6 () Bool (>= (* z x) (+ (* 2 z) (* z y))))
(define-fun $t7 () Bool (>= (+ (* 2 z) (* z y)) (* z x)))
(define-fun $t8 () Bool (>= (+ z (* z y)) (* z x)))
(define-fun $t9 () Bool (>= (* z y) (+ z (* z x))))
(define-fun $t10 () Bool (>= (* z y) (+ (* 2 z) (* z x))))
(assert (not (and (or (>= 0 (+ z 1)) (and (or (>= y (+ x 3)) $t3) (or (>= y (+ x 2)) $t4) (or (>= y (+ x 1)) (>= (* z x) (* z y))) (or (>= y x) $t5) (or (>= (+ y 1) x) $t6) (or (>= x (+ y 3)) $t7) (or (>= x (+ y 2)) $t8) (or (>= x (+ y 1)) (>= (* z y) (* z x))) (or (>= x y) $t9) (or (>= (+ x 1) y) $t10))) (or (>= z 1) (and (or (>= y (+ x 3)) $t10) (or (>= y (+ x 2)) $t9) (or (>= y (+ x 1)) (>= (* z y) (* z x))) (or (>= y x) $t8) (or (>= (+ y 1) x) $t7) (or (>= x (+ y 3)) $t6) (or (>= x (+ y 2)) $t5) (or (>= x (+ y 1)) (>= (* z x) (* z y))) (or (>= x y) $t4) (or (>= (+ x 1) y) $t3))))))
(set-info :status unsat)
(check-sat)
(pop 1)

; of Python's q, r = divmod(a, b): (= a (+ (* b q) r))
(push 1)
(declare-const a Int)
(declare-const b Int)
(declare-const q Int)
(declare-const r Int)
(declare-const minus_a Int)
(assert (= minus_a (- a)))
(declare-const minus_b Int)
(assert (= minus_b (- b)))
(assert (=> (> b 0) (and (= q (div a b)) (= r (mod a b)))))
(assert (=> (< b 0) (and (= q (div minus_a minus_b)) (= r (- (mod minus_a minus_b))))))
(assert (=> (= b 0) (and (= q 0) (= r a))))
(assert (>= b 0))
(assert (not (= a (+ (* b q) r))))
(set-info :status unsat)
(check-sat)
(pop 1)

; of Python's q, r = divmod(a, b): (= a (+ (* b q) r))
(push 1)
(declare-const a Int)
(declare-const b Int)
(declare-const q Int)
(declare-const r Int)
(declare-const minus_a Int)
(assert (= minus_a (- a)))
(declare-const minus_b Int)
(assert (= minus_b (- b)))
(assert (=> (> b 0) (and (= q (div a b)) (= r (mod a b)))))
(assert (=> (< b 0) (and (= q (div minus_a minus_b)) (= r (- (mod minus_a minus_b))))))
(assert (=> (= b 0) (and (= q 0) (= r a))))
(assert (< b 0))
(assert (not (= a (+ (* b q) r))))
(set-info :status unsat)
(check-sat)
(pop 1)

; of Python's q, r = divmod(a, b): (=> (> b 0) (and (<= 0 r) (< r b)))
(push 1)
(declare-const a Int)
(declare-const b Int)
(declare-const q Int)
(declare-const r Int)
(declare-const minus_a Int)
(assert (= minus_a (- a)))
(declare-const minus_b Int)
(assert (= minus_b (- b)))
(assert (=> (> b 0) (and (= q (div a b)) (= r (mod a b)))))
(assert (=> (< b 0) (and (= q (div minus_a minus_b)) (= r (- (mod minus_a minus_b))))))
(assert (=> (= b 0) (and (= q 0) (= r a))))
(assert (>= b 0))
(assert (not (=> (> b 0) (and (<= 0 r) (< r b)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; of Python's q, r = divmod(a, b): (=> (> b 0) (and (<= 0 r) (< r b)))
(push 1)
(declare-const a Int)
(declare-const b Int)
(declare-const q Int)
(declare-const r Int)
(declare-const minus_a Int)
(assert (= minus_a (- a)))
(declare-const minus_b Int)
(assert (= minus_b (- b)))
(assert (=> (> b 0) (and (= q (div a b)) (= r (mod a b)))))
(assert (=> (< b 0) (and (= q (div minus_a minus_b)) (= r (- (mod minus_a minus_b))))))
(assert (=> (= b 0) (and (= q 0) (= r a))))
(assert (< b 0))
(assert (not (=> (> b 0) (and (<= 0 r) (< r b)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; of Python's q, r = divmod(a, b): (=> (< b 0) (and (< b r) (<= r 0)))
(push 1)
(declare-const a Int)
(declare-const b Int)
(declare-const q Int)
(declare-const r Int)
(declare-const minus_a Int)
(assert (= minus_a (- a)))
(declare-const minus_b Int)
(assert (= minus_b (- b)))
(assert (=> (> b 0) (and (= q (div a b)) (= r (mod a b)))))
(assert (=> (< b 0) (and (= q (div minus_a minus_b)) (= r (- (mod minus_a minus_b))))))
(assert (=> (= b 0) (and (= q 0) (= r a))))
(assert (>= b 0))
(assert (not (=> (< b 0) (and (< b r) (<= r 0)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; of Python's q, r = divmod(a, b): (=> (< b 0) (and (< b r) (<= r 0)))
(push 1)
(declare-const a Int)
(declare-const b Int)
(declare-const q Int)
(declare-const r Int)
(declare-const minus_a Int)
(assert (= minus_a (- a)))
(declare-const minus_b Int)
(assert (= minus_b (- b)))
(assert (=> (> b 0) (and (= q (div a b)) (= r (mod a b)))))
(assert (=> (< b 0) (and (= q (div minus_a minus_b)) (= r (- (mod minus_a minus_b))))))
(assert (=> (= b 0) (and (= q 0) (= r a))))
(assert (< b 0))
(assert (not (=> (< b 0) (and (< b r) (<= r 0)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; of Python's q, r = divmod(a, b): (=> (= b 0) (and (= q 0) (= r a)))
(push 1)
(declare-const a Int)
(declare-const b Int)
(declare-const q Int)
(declare-const r Int)
(declare-const minus_a Int)
(assert (= minus_a (- a)))
(declare-const minus_b Int)
(assert (= minus_b (- b)))
(assert (=> (> b 0) (and (= q (div a b)) (= r (mod a b)))))
(assert (=> (< b 0) (and (= q (div minus_a minus_b)) (= r (- (mod minus_a minus_b))))))
(assert (=> (= b 0) (and (= q 0) (= r a))))
(assert (>= b 0))
(assert (not (=> (= b 0) (and (= q 0) (= r a)))))
(set-info :status unsat)
(check-sat)
(pop 1)

; of Python's q, r = divmod(a, b): (=> (= b 0) (and (= q 0) (= r a)))
(push 1)
(declare-const a Int)
(declare-const b Int)
(declare-const q Int)
(declare-const r Int)
(declare-const minus_a Int)
(assert (= minus_a (- a)))
(declare-const minus_b Int)
(assert (= minus_b (- b)))
(assert (=> (> b 0) (and (= q (div a b)) (= r (mod a b)))))
(assert (=> (< b 0) (and (= q (div minus_a minus_b)) (= r (- (mod minus_a minus_b))))))
(assert (=> (= b 0) (and (= q 0) (= r a))))
(assert (< b 0))
(assert (not (=> (= b 0) (and (= q 0) (= r a)))))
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
(define-fun $t18 () Bool (>= (+ $p2 $p3) (+ z $p1)))
(declare-fun $p5 () Int) ; x * z * z
(assert (= $p5 (* x z z)))
(declare-fun $p6 () Int) ; z * z
(assert (= $p6 (* z z)))
(declare-fun $p7 () Int) ; $q0 * y * z * z
(assert (= $p7 (* $q0 y z z)))
(declare-fun $p8 () Int) ; y * z * z
(assert (= $p8 (* y z z)))
(declare-fun $p9 () Int) ; $q0 * z * z
(assert (= $p9 (* $q0 z z)))
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ y 1)) (>= $p0 0)) (or (>= 0 y) (>= $p0 (+ 0 $q0))) (or (>= y (+ 0 1)) (>= 0 $p0)) (or (>= y 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ $p3 1)) (>= $p2 0)) (or (>= 0 $p3) (>= $p2 (+ 0 $q0))) (or (>= $p3 (+ 0 1)) (>= 0 $p2)) (or (>= $p3 0) (>= 0 (+ $q0 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ z 1)) (>= $p4 0)) (or (>= 0 z) (>= $p4 (+ 0 $q0))) (or (>= z (+ 0 1)) (>= 0 $p4)) (or (>= z 0) (>= 0 (+ $q0 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ $p8 1)) (>= $p7 0)) (or (>= 0 $p8) (>= $p7 (+ 0 $q0))) (or (>= $p8 (+ 0 1)) (>= 0 $p7)) (or (>= $p8 0) (>= 0 (+ $q0 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ $p6 1)) (>= $p9 0)) (or (>= 0 $p6) (>= $p9 (+ 0 $q0))) (or (>= $p6 (+ 0 1)) (>= 0 $p9)) (or (>= $p6 0) (>= 0 (+ $q0 $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= y (+ $p3 1)) (>= $p2 $p0)) (or (>= y $p3) (>= $p2 (+ $p0 $q0))) (or (>= $p3 (+ y 1)) (>= $p0 $p2)) (or (>= $p3 y) (>= $p0 (+ $q0 $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= y (+ z 1)) (>= $p4 $p0)) (or (>= y z) (>= $p4 (+ $p0 $q0))) (or (>= z (+ y 1)) (>= $p0 $p4)) (or (>= z y) (>= $p0 (+ $q0 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= y (+ $p8 1)) (>= $p7 $p0)) (or (>= y $p8) (>= $p7 (+ $p0 $q0))) (or (>= $p8 (+ y 1)) (>= $p0 $p7)) (or (>= $p8 y) (>= $p0 (+ $q0 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= y (+ $p6 1)) (>= $p9 $p0)) (or (>= y $p6) (>= $p9 (+ $p0 $q0))) (or (>= $p6 (+ y 1)) (>= $p0 $p9)) (or (>= $p6 y) (>= $p0 (+ $q0 $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= $p3 (+ z 1)) (>= $p4 $p2)) (or (>= $p3 z) (>= $p4 (+ $p2 $q0))) (or (>= z (+ $p3 1)) (>= $p2 $p4)) (or (>= z $p3) (>= $p2 (+ $q0 $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= $p3 (+ $p8 1)) (>= $p7 $p2)) (or (>= $p3 $p8) (>= $p7 (+ $p2 $q0))) (or (>= $p8 (+ $p3 1)) (>= $p2 $p7)) (or (>= $p8 $p3) (>= $p2 (+ $q0 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= $p3 (+ $p6 1)) (>= $p9 $p2)) (or (>= $p3 $p6) (>= $p9 (+ $p2 $q0))) (or (>= $p6 (+ $p3 1)) (>= $p2 $p9)) (or (>= $p6 $p3) (>= $p2 (+ $q0 $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= z (+ $p8 1)) (>= $p7 $p4)) (or (>= z $p8) (>= $p7 (+ $p4 $q0))) (or (>= $p8 (+ z 1)) (>= $p4 $p7)) (or (>= $p8 z) (>= $p4 (+ $q0 $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= z (+ $p6 1)) (>= $p9 $p4)) (or (>= z $p6) (>= $p9 (+ $p4 $q0))) (or (>= $p6 (+ z 1)) (>= $p4 $p9)) (or (>= $p6 z) (>= $p4 (+ $q0 $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q0 1)) (and (or (>= $p8 (+ $p6 1)) (>= $p9 $p7)) (or (>= $p8 $p6) (>= $p9 (+ $p7 $q0))) (or (>= $p6 (+ $p8 1)) (>= $p7 $p9)) (or (>= $p6 $p8) (>= $p7 (+ $q0 $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 y))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ y $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= 0 (+ $p4 1)) (>= $p2 0)) (or (>= 0 $p4) (>= $p2 (+ 0 y))) (or (>= $p4 (+ 0 1)) (>= 0 $p2)) (or (>= $p4 0) (>= 0 (+ y $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= 0 (+ z 1)) (>= $p3 0)) (or (>= 0 z) (>= $p3 (+ 0 y))) (or (>= z (+ 0 1)) (>= 0 $p3)) (or (>= z 0) (>= 0 (+ y $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= 0 (+ $p9 1)) (>= $p7 0)) (or (>= 0 $p9) (>= $p7 (+ 0 y))) (or (>= $p9 (+ 0 1)) (>= 0 $p7)) (or (>= $p9 0) (>= 0 (+ y $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= 0 (+ $p6 1)) (>= $p8 0)) (or (>= 0 $p6) (>= $p8 (+ 0 y))) (or (>= $p6 (+ 0 1)) (>= 0 $p8)) (or (>= $p6 0) (>= 0 (+ y $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= $q0 (+ $p4 1)) (>= $p2 $p0)) (or (>= $q0 $p4) (>= $p2 (+ $p0 y))) (or (>= $p4 (+ $q0 1)) (>= $p0 $p2)) (or (>= $p4 $q0) (>= $p0 (+ y $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= $q0 (+ z 1)) (>= $p3 $p0)) (or (>= $q0 z) (>= $p3 (+ $p0 y))) (or (>= z (+ $q0 1)) (>= $p0 $p3)) (or (>= z $q0) (>= $p0 (+ y $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= $q0 (+ $p9 1)) (>= $p7 $p0)) (or (>= $q0 $p9) (>= $p7 (+ $p0 y))) (or (>= $p9 (+ $q0 1)) (>= $p0 $p7)) (or (>= $p9 $q0) (>= $p0 (+ y $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= $q0 (+ $p6 1)) (>= $p8 $p0)) (or (>= $q0 $p6) (>= $p8 (+ $p0 y))) (or (>= $p6 (+ $q0 1)) (>= $p0 $p8)) (or (>= $p6 $q0) (>= $p0 (+ y $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= $p4 (+ z 1)) (>= $p3 $p2)) (or (>= $p4 z) (>= $p3 (+ $p2 y))) (or (>= z (+ $p4 1)) (>= $p2 $p3)) (or (>= z $p4) (>= $p2 (+ y $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= $p4 (+ $p9 1)) (>= $p7 $p2)) (or (>= $p4 $p9) (>= $p7 (+ $p2 y))) (or (>= $p9 (+ $p4 1)) (>= $p2 $p7)) (or (>= $p9 $p4) (>= $p2 (+ y $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= $p4 (+ $p6 1)) (>= $p8 $p2)) (or (>= $p4 $p6) (>= $p8 (+ $p2 y))) (or (>= $p6 (+ $p4 1)) (>= $p2 $p8)) (or (>= $p6 $p4) (>= $p2 (+ y $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= z (+ $p9 1)) (>= $p7 $p3)) (or (>= z $p9) (>= $p7 (+ $p3 y))) (or (>= $p9 (+ z 1)) (>= $p3 $p7)) (or (>= $p9 z) (>= $p3 (+ y $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= z (+ $p6 1)) (>= $p8 $p3)) (or (>= z $p6) (>= $p8 (+ $p3 y))) (or (>= $p6 (+ z 1)) (>= $p3 $p8)) (or (>= $p6 z) (>= $p3 (+ y $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ y 1)) (and (or (>= $p9 (+ $p6 1)) (>= $p8 $p7)) (or (>= $p9 $p6) (>= $p8 (+ $p7 y))) (or (>= $p6 (+ $p9 1)) (>= $p7 $p8)) (or (>= $p6 $p9) (>= $p7 (+ y $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ x 1)) (and (or (>= 0 (+ z 1)) (>= $p1 0)) (or (>= 0 z) (>= $p1 (+ 0 x))) (or (>= z (+ 0 1)) (>= 0 $p1)) (or (>= z 0) (>= 0 (+ x $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ x 1)) (and (or (>= 0 (+ $p6 1)) (>= $p5 0)) (or (>= 0 $p6) (>= $p5 (+ 0 x))) (or (>= $p6 (+ 0 1)) (>= 0 $p5)) (or (>= $p6 0) (>= 0 (+ x $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ x 1)) (and (or (>= z (+ $p6 1)) (>= $p5 $p1)) (or (>= z $p6) (>= $p5 (+ $p1 x))) (or (>= $p6 (+ z 1)) (>= $p1 $p5)) (or (>= $p6 z) (>= $p1 (+ x $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ x 1)) (>= $p1 0)) (or (>= 0 x) (>= $p1 (+ 0 z))) (or (>= x (+ 0 1)) (>= 0 $p1)) (or (>= x 0) (>= 0 (+ z $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ $p0 1)) (>= $p2 0)) (or (>= 0 $p0) (>= $p2 (+ 0 z))) (or (>= $p0 (+ 0 1)) (>= 0 $p2)) (or (>= $p0 0) (>= 0 (+ z $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ y 1)) (>= $p3 0)) (or (>= 0 y) (>= $p3 (+ 0 z))) (or (>= y (+ 0 1)) (>= 0 $p3)) (or (>= y 0) (>= 0 (+ z $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ $q0 1)) (>= $p4 0)) (or (>= 0 $q0) (>= $p4 (+ 0 z))) (or (>= $q0 (+ 0 1)) (>= 0 $p4)) (or (>= $q0 0) (>= 0 (+ z $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ $p1 1)) (>= $p5 0)) (or (>= 0 $p1) (>= $p5 (+ 0 z))) (or (>= $p1 (+ 0 1)) (>= 0 $p5)) (or (>= $p1 0) (>= 0 (+ z $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ z 1)) (>= $p6 0)) (or (>= 0 z) (>= $p6 (+ 0 z))) (or (>= z (+ 0 1)) (>= 0 $p6)) (or (>= z 0) (>= 0 (+ z $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ $p2 1)) (>= $p7 0)) (or (>= 0 $p2) (>= $p7 (+ 0 z))) (or (>= $p2 (+ 0 1)) (>= 0 $p7)) (or (>= $p2 0) (>= 0 (+ z $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ $p3 1)) (>= $p8 0)) (or (>= 0 $p3) (>= $p8 (+ 0 z))) (or (>= $p3 (+ 0 1)) (>= 0 $p8)) (or (>= $p3 0) (>= 0 (+ z $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ $p4 1)) (>= $p9 0)) (or (>= 0 $p4) (>= $p9 (+ 0 z))) (or (>= $p4 (+ 0 1)) (>= 0 $p9)) (or (>= $p4 0) (>= 0 (+ z $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= x (+ $p0 1)) (>= $p2 $p1)) (or (>= x $p0) (>= $p2 (+ $p1 z))) (or (>= $p0 (+ x 1)) (>= $p1 $p2)) (or (>= $p0 x) (>= $p1 (+ z $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= x (+ y 1)) (>= $p3 $p1)) (or (>= x y) (>= $p3 (+ $p1 z))) (or (>= y (+ x 1)) (>= $p1 $p3)) (or (>= y x) (>= $p1 (+ z $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= x (+ $q0 1)) (>= $p4 $p1)) (or (>= x $q0) (>= $p4 (+ $p1 z))) (or (>= $q0 (+ x 1)) (>= $p1 $p4)) (or (>= $q0 x) (>= $p1 (+ z $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= x (+ $p1 1)) (>= $p5 $p1)) (or (>= x $p1) (>= $p5 (+ $p1 z))) (or (>= $p1 (+ x 1)) (>= $p1 $p5)) (or (>= $p1 x) (>= $p1 (+ z $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= x (+ z 1)) (>= $p6 $p1)) (or (>= x z) (>= $p6 (+ $p1 z))) (or (>= z (+ x 1)) (>= $p1 $p6)) (or (>= z x) (>= $p1 (+ z $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= x (+ $p2 1)) (>= $p7 $p1)) (or (>= x $p2) (>= $p7 (+ $p1 z))) (or (>= $p2 (+ x 1)) (>= $p1 $p7)) (or (>= $p2 x) (>= $p1 (+ z $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= x (+ $p3 1)) (>= $p8 $p1)) (or (>= x $p3) (>= $p8 (+ $p1 z))) (or (>= $p3 (+ x 1)) (>= $p1 $p8)) (or (>= $p3 x) (>= $p1 (+ z $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= x (+ $p4 1)) (>= $p9 $p1)) (or (>= x $p4) (>= $p9 (+ $p1 z))) (or (>= $p4 (+ x 1)) (>= $p1 $p9)) (or (>= $p4 x) (>= $p1 (+ z $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p0 (+ y 1)) (>= $p3 $p2)) (or (>= $p0 y) (>= $p3 (+ $p2 z))) (or (>= y (+ $p0 1)) (>= $p2 $p3)) (or (>= y $p0) (>= $p2 (+ z $p3)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p0 (+ $q0 1)) (>= $p4 $p2)) (or (>= $p0 $q0) (>= $p4 (+ $p2 z))) (or (>= $q0 (+ $p0 1)) (>= $p2 $p4)) (or (>= $q0 $p0) (>= $p2 (+ z $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p0 (+ $p1 1)) (>= $p5 $p2)) (or (>= $p0 $p1) (>= $p5 (+ $p2 z))) (or (>= $p1 (+ $p0 1)) (>= $p2 $p5)) (or (>= $p1 $p0) (>= $p2 (+ z $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p0 (+ z 1)) (>= $p6 $p2)) (or (>= $p0 z) (>= $p6 (+ $p2 z))) (or (>= z (+ $p0 1)) (>= $p2 $p6)) (or (>= z $p0) (>= $p2 (+ z $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p0 (+ $p2 1)) (>= $p7 $p2)) (or (>= $p0 $p2) (>= $p7 (+ $p2 z))) (or (>= $p2 (+ $p0 1)) (>= $p2 $p7)) (or (>= $p2 $p0) (>= $p2 (+ z $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p0 (+ $p3 1)) (>= $p8 $p2)) (or (>= $p0 $p3) (>= $p8 (+ $p2 z))) (or (>= $p3 (+ $p0 1)) (>= $p2 $p8)) (or (>= $p3 $p0) (>= $p2 (+ z $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p0 (+ $p4 1)) (>= $p9 $p2)) (or (>= $p0 $p4) (>= $p9 (+ $p2 z))) (or (>= $p4 (+ $p0 1)) (>= $p2 $p9)) (or (>= $p4 $p0) (>= $p2 (+ z $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= y (+ $q0 1)) (>= $p4 $p3)) (or (>= y $q0) (>= $p4 (+ $p3 z))) (or (>= $q0 (+ y 1)) (>= $p3 $p4)) (or (>= $q0 y) (>= $p3 (+ z $p4)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= y (+ $p1 1)) (>= $p5 $p3)) (or (>= y $p1) (>= $p5 (+ $p3 z))) (or (>= $p1 (+ y 1)) (>= $p3 $p5)) (or (>= $p1 y) (>= $p3 (+ z $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= y (+ z 1)) (>= $p6 $p3)) (or (>= y z) (>= $p6 (+ $p3 z))) (or (>= z (+ y 1)) (>= $p3 $p6)) (or (>= z y) (>= $p3 (+ z $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= y (+ $p2 1)) (>= $p7 $p3)) (or (>= y $p2) (>= $p7 (+ $p3 z))) (or (>= $p2 (+ y 1)) (>= $p3 $p7)) (or (>= $p2 y) (>= $p3 (+ z $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= y (+ $p3 1)) (>= $p8 $p3)) (or (>= y $p3) (>= $p8 (+ $p3 z))) (or (>= $p3 (+ y 1)) (>= $p3 $p8)) (or (>= $p3 y) (>= $p3 (+ z $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= y (+ $p4 1)) (>= $p9 $p3)) (or (>= y $p4) (>= $p9 (+ $p3 z))) (or (>= $p4 (+ y 1)) (>= $p3 $p9)) (or (>= $p4 y) (>= $p3 (+ z $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $q0 (+ $p1 1)) (>= $p5 $p4)) (or (>= $q0 $p1) (>= $p5 (+ $p4 z))) (or (>= $p1 (+ $q0 1)) (>= $p4 $p5)) (or (>= $p1 $q0) (>= $p4 (+ z $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $q0 (+ z 1)) (>= $p6 $p4)) (or (>= $q0 z) (>= $p6 (+ $p4 z))) (or (>= z (+ $q0 1)) (>= $p4 $p6)) (or (>= z $q0) (>= $p4 (+ z $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $q0 (+ $p2 1)) (>= $p7 $p4)) (or (>= $q0 $p2) (>= $p7 (+ $p4 z))) (or (>= $p2 (+ $q0 1)) (>= $p4 $p7)) (or (>= $p2 $q0) (>= $p4 (+ z $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $q0 (+ $p3 1)) (>= $p8 $p4)) (or (>= $q0 $p3) (>= $p8 (+ $p4 z))) (or (>= $p3 (+ $q0 1)) (>= $p4 $p8)) (or (>= $p3 $q0) (>= $p4 (+ z $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $q0 (+ $p4 1)) (>= $p9 $p4)) (or (>= $q0 $p4) (>= $p9 (+ $p4 z))) (or (>= $p4 (+ $q0 1)) (>= $p4 $p9)) (or (>= $p4 $q0) (>= $p4 (+ z $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p1 (+ z 1)) (>= $p6 $p5)) (or (>= $p1 z) (>= $p6 (+ $p5 z))) (or (>= z (+ $p1 1)) (>= $p5 $p6)) (or (>= z $p1) (>= $p5 (+ z $p6)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p1 (+ $p2 1)) (>= $p7 $p5)) (or (>= $p1 $p2) (>= $p7 (+ $p5 z))) (or (>= $p2 (+ $p1 1)) (>= $p5 $p7)) (or (>= $p2 $p1) (>= $p5 (+ z $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p1 (+ $p3 1)) (>= $p8 $p5)) (or (>= $p1 $p3) (>= $p8 (+ $p5 z))) (or (>= $p3 (+ $p1 1)) (>= $p5 $p8)) (or (>= $p3 $p1) (>= $p5 (+ z $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p1 (+ $p4 1)) (>= $p9 $p5)) (or (>= $p1 $p4) (>= $p9 (+ $p5 z))) (or (>= $p4 (+ $p1 1)) (>= $p5 $p9)) (or (>= $p4 $p1) (>= $p5 (+ z $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= z (+ $p2 1)) (>= $p7 $p6)) (or (>= z $p2) (>= $p7 (+ $p6 z))) (or (>= $p2 (+ z 1)) (>= $p6 $p7)) (or (>= $p2 z) (>= $p6 (+ z $p7)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= z (+ $p3 1)) (>= $p8 $p6)) (or (>= z $p3) (>= $p8 (+ $p6 z))) (or (>= $p3 (+ z 1)) (>= $p6 $p8)) (or (>= $p3 z) (>= $p6 (+ z $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= z (+ $p4 1)) (>= $p9 $p6)) (or (>= z $p4) (>= $p9 (+ $p6 z))) (or (>= $p4 (+ z 1)) (>= $p6 $p9)) (or (>= $p4 z) (>= $p6 (+ z $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p2 (+ $p3 1)) (>= $p8 $p7)) (or (>= $p2 $p3) (>= $p8 (+ $p7 z))) (or (>= $p3 (+ $p2 1)) (>= $p7 $p8)) (or (>= $p3 $p2) (>= $p7 (+ z $p8)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p2 (+ $p4 1)) (>= $p9 $p7)) (or (>= $p2 $p4) (>= $p9 (+ $p7 z))) (or (>= $p4 (+ $p2 1)) (>= $p7 $p9)) (or (>= $p4 $p2) (>= $p7 (+ z $p9)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p3 (+ $p4 1)) (>= $p9 $p8)) (or (>= $p3 $p4) (>= $p9 (+ $p8 z))) (or (>= $p4 (+ $p3 1)) (>= $p8 $p9)) (or (>= $p4 $p3) (>= $p8 (+ z $p9)))))) ; lemma ordered-products
(assert (not (or (not (and (>= z 1) (>= y 1))) (and (>= $p1 $p2) $t18))))
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 y) (>= $p3 z)) (or (>= 1 y) (>= $p3 (* 2 z))) (or (>= y 2) (>= z $p3)) (or (>= y 1) (>= 0 $p3))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $p2 (+ $p1 1)) (>= $p5 $p7)) (or (>= $p2 $p1) (>= $p5 (+ z $p7))) (or (>= $p1 (+ $p2 1)) (>= $p7 $p5)) (or (>= $p1 $p2) (>= $p7 (+ z $p5)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= (+ z $p1) (+ $p2 $p3 1)) (>= (+ $p7 $p8) (+ $p6 $p5))) (or (>= (+ z $p1) (+ $p2 $p3)) (>= (+ $p7 $p8) (+ z $p6 $p5))) (or (>= (+ $p2 $p3) (+ z $p1 1)) (>= (+ $p6 $p5) (+ $p7 $p8))) (or $t18 (>= (+ $p6 $p5) (+ z $p7 $p8)))))) ; lemma ordered-products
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
(define-fun $t24 () Bool (or (>= (+ $q0 $q2) $q1) (>= $p1 (+ $p0 z $p2))))
(define-fun $t25 () Bool (or (>= $q1 (+ $q0 $q2 1)) (>= (+ $p0 $p2) $p1)))
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ z 1)) (>= $p0 0)) (or (>= 0 z) (>= $p0 (+ 0 $q0))) (or (>= z (+ 0 1)) (>= 0 $p0)) (or (>= z 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 z))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ z $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ $q1 1)) (>= $p1 0)) (or (>= 0 $q1) (>= $p1 (+ 0 z))) (or (>= $q1 (+ 0 1)) (>= 0 $p1)) (or (>= $q1 0) (>= 0 (+ z $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= 0 (+ $q2 1)) (>= $p2 0)) (or (>= 0 $q2) (>= $p2 (+ 0 z))) (or (>= $q2 (+ 0 1)) (>= 0 $p2)) (or (>= $q2 0) (>= 0 (+ z $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p1 $p0)) (or (>= $q0 $q1) (>= $p1 (+ $p0 z))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p1)) (or (>= $q1 $q0) (>= $p0 (+ z $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $q0 (+ $q2 1)) (>= $p2 $p0)) (or (>= $q0 $q2) (>= $p2 (+ $p0 z))) (or (>= $q2 (+ $q0 1)) (>= $p0 $p2)) (or (>= $q2 $q0) (>= $p0 (+ z $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $q1 (+ $q2 1)) (>= $p2 $p1)) (or (>= $q1 $q2) (>= $p2 (+ $p1 z))) (or (>= $q2 (+ $q1 1)) (>= $p1 $p2)) (or (>= $q2 $q1) (>= $p1 (+ z $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ z 1)) (>= $p1 0)) (or (>= 0 z) (>= $p1 (+ 0 $q1))) (or (>= z (+ 0 1)) (>= 0 $p1)) (or (>= z 0) (>= 0 (+ $q1 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q2 1)) (and (or (>= 0 (+ z 1)) (>= $p2 0)) (or (>= 0 z) (>= $p2 (+ 0 $q2))) (or (>= z (+ 0 1)) (>= 0 $p2)) (or (>= z 0) (>= 0 (+ $q2 $p2)))))) ; lemma ordered-products
(assert (not (or (>= 0 z) (and (>= $q1 (+ $q0 $q2)) (>= (+ $q0 $q2 1) $q1)))))
(assert (or (>= 0 (+ z 1)) (and (or (>= (+ $q0 $q2) (+ $q1 1)) (>= $p1 (+ $p0 $p2))) $t24 $t25 (or (>= $q1 (+ $q0 $q2)) (>= (+ $p0 $p2) (+ z $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ z 1)) (and (or (>= $q1 (+ $q0 $q2 2)) (>= (+ $p0 z $p2) $p1)) $t25 $t24 (or (>= (+ $q0 $q2 1) $q1) (>= $p1 (+ $p0 (* 2 z) $p2)))))) ; lemma ordered-products
(set-info :status unsat)
(check-sat)
(pop 1)
