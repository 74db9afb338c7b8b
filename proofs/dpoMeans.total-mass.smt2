; dpverify proofs, format 2
; dpoMeans/total-mass: the mean of each coordinate (if g, each owned one) is its summed numerator over the total mass.
; For k 1.., owners 1.., and any role, q, shared, s and samples.
; Rests on dpoMeans/in-bounds.
(set-logic ALL)

; g=0 p=0, g=0 p=1: update[(q*k + shared + k + c)], which is the mean of coordinate c, holds the right word
(push 1)
(declare-sort Word 0)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c. () Int)
(declare-fun |old sum.result| (Int Int) Word)
(declare-fun divide (Word Word) Word)
(define-fun $t11 () Word (divide (|old sum.result| 0 c.) (|old sum.result| 0 k)))
(declare-fun |old update| (Int Int) Word)
(declare-fun $p0 () Int) ; k * q
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p0 0)) (or (>= 0 q) (>= $p0 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p0)) (or (>= q 0) (>= 0 (+ k $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p0 0)) (or (>= 0 k) (>= $p0 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p0)) (or (>= k 0) (>= 0 (+ q $p0)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c. 0))
(assert (>= k (+ c. 1)))
(assert (not (= (ite (and (>= c. 0) (>= k (+ c. 1))) $t11 (|old update| 0 (+ $p0 shared k c.))) $t11)))
(set-info :status unsat)
(check-sat)
(pop 1)

; g=1 p=0, g=1 p=1: update[(q*k + shared + k + c)], which is the mean of coordinate c, holds the right word
(push 1)
(declare-sort Word 0)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun c. () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c. owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= c. (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c.))))
(declare-fun |old gradient[].result| (Int Int) Word)
(declare-fun $q1 () Int) (declare-fun $r1 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p1 () Int) ; $q1 * owners
(assert (= (+ owners k (- 1)) (+ $p1 $r1)))
(assert (=> (> owners 0) (and (<= 0 $r1) (< $r1 owners))))
(assert (=> (< owners 0) (and (< owners $r1) (<= $r1 0))))
(assert (=> (= owners 0) (and (= $q1 0) (= $r1 (+ owners k (- 1))))))
(declare-fun divide (Word Word) Word)
(define-fun $t23 () Word (divide (|old gradient[].result| role $q0) (|old gradient[].result| role $q1)))
(declare-fun |old update| (Int Int) Word)
(declare-fun $p2 () Int) ; k * q
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q1 1)) (>= $p1 0)) (or (>= 0 $q1) (>= $p1 (+ 0 owners))) (or (>= $q1 (+ 0 1)) (>= 0 $p1)) (or (>= $q1 0) (>= 0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= $q0 (+ $q1 1)) (>= $p1 $p0)) (or (>= $q0 $q1) (>= $p1 (+ $p0 owners))) (or (>= $q1 (+ $q0 1)) (>= $p0 $p1)) (or (>= $q1 $q0) (>= $p0 (+ owners $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ $q1 1)) (and (or (>= 0 (+ owners 1)) (>= $p1 0)) (or (>= 0 owners) (>= $p1 (+ 0 $q1))) (or (>= owners (+ 0 1)) (>= 0 $p1)) (or (>= owners 0) (>= 0 (+ $q1 $p1)))))) ; lemma ordered-products
(assert (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 1)) (>= $p2 0)) (or (>= 0 q) (>= $p2 (+ 0 k))) (or (>= q (+ 0 1)) (>= 0 $p2)) (or (>= q 0) (>= 0 (+ k $p2)))))) ; lemma ordered-products
(assert (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 1)) (>= $p2 0)) (or (>= 0 k) (>= $p2 (+ 0 q))) (or (>= k (+ 0 1)) (>= 0 $p2)) (or (>= k 0) (>= 0 (+ q $p2)))))) ; lemma ordered-products
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= c. 0))
(assert (>= k (+ c. 1)))
(assert (= $r0 role))
(assert (not (= (ite (and (>= c. 0) (>= k (+ c. 1)) (= $r0 role)) $t23 (|old update| 0 (+ $p2 shared k c.))) $t23)))
(set-info :status unsat)
(check-sat)
(pop 1)

; its assumptions can be met
(push 1)
(declare-fun k () Int)
(declare-fun owners () Int)
(declare-fun role () Int)
(declare-fun q () Int)
(declare-fun shared () Int)
(declare-fun s () Int)
(declare-fun samples () Int)
(declare-fun g () Int)
(declare-fun p () Int)
(declare-fun c () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod c owners
(assert (=> (> owners 0) (and (= $q0 (div c owners)) (= $r0 (mod c owners)))))
(assert (=> (< owners 0) (and (= $q0 (div (- c) (- owners))) (= $r0 (- (mod (- c) (- owners)))))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 c))))
(assert (>= k 1))
(assert (>= owners 1))
(assert (>= role 0))
(assert (>= owners (+ role 1)))
(assert (>= q 0))
(assert (>= shared 0))
(assert (>= s 0))
(assert (>= samples 0))
(assert (>= g 0))
(assert (>= 1 g))
(assert (>= p 0))
(assert (>= 1 p))
(assert (>= c 0))
(assert (>= k (+ c 1)))
(assert (or (= g 0) (= $r0 role)))
(assert (= c 0))
(assert (= g 1))
(assert (= k 1))
(assert (= owners 1))
(assert (= p 1))
(assert (= q 1))
(assert (= role 0))
(assert (= s 0))
(assert (= samples 0))
(assert (= shared 1))
(set-info :status sat)
(check-sat)
(pop 1)
