; dpverify proofs, format 2
; addresses/offsets-fit: byte offsets fit in 64 bits while (q + 2)*k + shared + 1, 2*k + s and samples*s are each
;   below 2^61.
(set-logic ALL)

; an owner has at most k slots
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
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= $p0 (* $q0 owners)))
(assert (= (+ owners k (- 1)) (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
(assert (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0)))))) ; lemma ordered-products
(assert (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0)))))) ; lemma ordered-products
(assert (>= k 0))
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
(assert (>= $q0 (+ k 1)))
(set-info :status unsat)
(check-sat)
(pop 1)

; each region is then shorter than 2^64 bytes; the in-bounds properties keep offsets inside them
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
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(declare-fun $p0 () Int) ; $q0 * owners
(assert (= (+ owners k (- 1)) (+ $p0 $r0)))
(assert (=> (> owners 0) (and (<= 0 $r0) (< $r0 owners))))
(assert (=> (< owners 0) (and (< owners $r0) (<= $r0 0))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
(declare-fun $p1 () Int) ; k * q
(declare-fun $p2 () Int) ; s * samples
(declare-fun $p3 () Int) ; k * p
(declare-fun $p4 () Int) ; g * k
(declare-fun $p5 () Int) ; $q0 * q
(declare-fun $p6 () Int) ; $q0 * p
(assert (and (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ owners 3)) (>= (+ (* 2 $q0) $p0) 0)) (or (>= 0 (+ owners 2)) (>= (+ $q0 $p0) 0)) (or (>= 0 (+ owners 1)) (>= $p0 0)) (or (>= 0 owners) (>= $p0 (+ 0 $q0))) (or (>= (+ 0 1) owners) (>= $p0 (+ 0 (* 2 $q0)))) (or (>= owners (+ 0 3)) (>= (+ 0 (* 2 $q0)) $p0)) (or (>= owners (+ 0 2)) (>= (+ 0 $q0) $p0)) (or (>= owners (+ 0 1)) (>= 0 $p0)) (or (>= owners 0) (>= 0 (+ $q0 $p0))) (or (>= (+ owners 1) 0) (>= 0 (+ (* 2 $q0) $p0))))) (or (>= $q0 1) (and (or (>= 0 (+ owners 3)) (>= 0 (+ (* 2 $q0) $p0))) (or (>= 0 (+ owners 2)) (>= 0 (+ $q0 $p0))) (or (>= 0 (+ owners 1)) (>= 0 $p0)) (or (>= 0 owners) (>= (+ 0 $q0) $p0)) (or (>= (+ 0 1) owners) (>= (+ 0 (* 2 $q0)) $p0)) (or (>= owners (+ 0 3)) (>= $p0 (+ 0 (* 2 $q0)))) (or (>= owners (+ 0 2)) (>= $p0 (+ 0 $q0))) (or (>= owners (+ 0 1)) (>= $p0 0)) (or (>= owners 0) (>= (+ $q0 $p0) 0)) (or (>= (+ owners 1) 0) (>= (+ (* 2 $q0) $p0) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ q 3)) (>= (+ (* 2 $q0) $p5) 0)) (or (>= 0 (+ q 2)) (>= (+ $q0 $p5) 0)) (or (>= 0 (+ q 1)) (>= $p5 0)) (or (>= 0 q) (>= $p5 (+ 0 $q0))) (or (>= (+ 0 1) q) (>= $p5 (+ 0 (* 2 $q0)))) (or (>= q (+ 0 3)) (>= (+ 0 (* 2 $q0)) $p5)) (or (>= q (+ 0 2)) (>= (+ 0 $q0) $p5)) (or (>= q (+ 0 1)) (>= 0 $p5)) (or (>= q 0) (>= 0 (+ $q0 $p5))) (or (>= (+ q 1) 0) (>= 0 (+ (* 2 $q0) $p5))))) (or (>= $q0 1) (and (or (>= 0 (+ q 3)) (>= 0 (+ (* 2 $q0) $p5))) (or (>= 0 (+ q 2)) (>= 0 (+ $q0 $p5))) (or (>= 0 (+ q 1)) (>= 0 $p5)) (or (>= 0 q) (>= (+ 0 $q0) $p5)) (or (>= (+ 0 1) q) (>= (+ 0 (* 2 $q0)) $p5)) (or (>= q (+ 0 3)) (>= $p5 (+ 0 (* 2 $q0)))) (or (>= q (+ 0 2)) (>= $p5 (+ 0 $q0))) (or (>= q (+ 0 1)) (>= $p5 0)) (or (>= q 0) (>= (+ $q0 $p5) 0)) (or (>= (+ q 1) 0) (>= (+ (* 2 $q0) $p5) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ $q0 1)) (and (or (>= 0 (+ p 3)) (>= (+ (* 2 $q0) $p6) 0)) (or (>= 0 (+ p 2)) (>= (+ $q0 $p6) 0)) (or (>= 0 (+ p 1)) (>= $p6 0)) (or (>= 0 p) (>= $p6 (+ 0 $q0))) (or (>= (+ 0 1) p) (>= $p6 (+ 0 (* 2 $q0)))) (or (>= p (+ 0 3)) (>= (+ 0 (* 2 $q0)) $p6)) (or (>= p (+ 0 2)) (>= (+ 0 $q0) $p6)) (or (>= p (+ 0 1)) (>= 0 $p6)) (or (>= p 0) (>= 0 (+ $q0 $p6))) (or (>= (+ p 1) 0) (>= 0 (+ (* 2 $q0) $p6))))) (or (>= $q0 1) (and (or (>= 0 (+ p 3)) (>= 0 (+ (* 2 $q0) $p6))) (or (>= 0 (+ p 2)) (>= 0 (+ $q0 $p6))) (or (>= 0 (+ p 1)) (>= 0 $p6)) (or (>= 0 p) (>= (+ 0 $q0) $p6)) (or (>= (+ 0 1) p) (>= (+ 0 (* 2 $q0)) $p6)) (or (>= p (+ 0 3)) (>= $p6 (+ 0 (* 2 $q0)))) (or (>= p (+ 0 2)) (>= $p6 (+ 0 $q0))) (or (>= p (+ 0 1)) (>= $p6 0)) (or (>= p 0) (>= (+ $q0 $p6) 0)) (or (>= (+ p 1) 0) (>= (+ (* 2 $q0) $p6) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ $q0 1)) (and (or (>= owners (+ q 3)) (>= (+ (* 2 $q0) $p5) $p0)) (or (>= owners (+ q 2)) (>= (+ $q0 $p5) $p0)) (or (>= owners (+ q 1)) (>= $p5 $p0)) (or (>= owners q) (>= $p5 (+ $p0 $q0))) (or (>= (+ owners 1) q) (>= $p5 (+ $p0 (* 2 $q0)))) (or (>= q (+ owners 3)) (>= (+ $p0 (* 2 $q0)) $p5)) (or (>= q (+ owners 2)) (>= (+ $p0 $q0) $p5)) (or (>= q (+ owners 1)) (>= $p0 $p5)) (or (>= q owners) (>= $p0 (+ $q0 $p5))) (or (>= (+ q 1) owners) (>= $p0 (+ (* 2 $q0) $p5))))) (or (>= $q0 1) (and (or (>= owners (+ q 3)) (>= $p0 (+ (* 2 $q0) $p5))) (or (>= owners (+ q 2)) (>= $p0 (+ $q0 $p5))) (or (>= owners (+ q 1)) (>= $p0 $p5)) (or (>= owners q) (>= (+ $p0 $q0) $p5)) (or (>= (+ owners 1) q) (>= (+ $p0 (* 2 $q0)) $p5)) (or (>= q (+ owners 3)) (>= $p5 (+ $p0 (* 2 $q0)))) (or (>= q (+ owners 2)) (>= $p5 (+ $p0 $q0))) (or (>= q (+ owners 1)) (>= $p5 $p0)) (or (>= q owners) (>= (+ $q0 $p5) $p0)) (or (>= (+ q 1) owners) (>= (+ (* 2 $q0) $p5) $p0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ $q0 1)) (and (or (>= owners (+ p 3)) (>= (+ (* 2 $q0) $p6) $p0)) (or (>= owners (+ p 2)) (>= (+ $q0 $p6) $p0)) (or (>= owners (+ p 1)) (>= $p6 $p0)) (or (>= owners p) (>= $p6 (+ $p0 $q0))) (or (>= (+ owners 1) p) (>= $p6 (+ $p0 (* 2 $q0)))) (or (>= p (+ owners 3)) (>= (+ $p0 (* 2 $q0)) $p6)) (or (>= p (+ owners 2)) (>= (+ $p0 $q0) $p6)) (or (>= p (+ owners 1)) (>= $p0 $p6)) (or (>= p owners) (>= $p0 (+ $q0 $p6))) (or (>= (+ p 1) owners) (>= $p0 (+ (* 2 $q0) $p6))))) (or (>= $q0 1) (and (or (>= owners (+ p 3)) (>= $p0 (+ (* 2 $q0) $p6))) (or (>= owners (+ p 2)) (>= $p0 (+ $q0 $p6))) (or (>= owners (+ p 1)) (>= $p0 $p6)) (or (>= owners p) (>= (+ $p0 $q0) $p6)) (or (>= (+ owners 1) p) (>= (+ $p0 (* 2 $q0)) $p6)) (or (>= p (+ owners 3)) (>= $p6 (+ $p0 (* 2 $q0)))) (or (>= p (+ owners 2)) (>= $p6 (+ $p0 $q0))) (or (>= p (+ owners 1)) (>= $p6 $p0)) (or (>= p owners) (>= (+ $q0 $p6) $p0)) (or (>= (+ p 1) owners) (>= (+ (* 2 $q0) $p6) $p0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ $q0 1)) (and (or (>= q (+ p 3)) (>= (+ (* 2 $q0) $p6) $p5)) (or (>= q (+ p 2)) (>= (+ $q0 $p6) $p5)) (or (>= q (+ p 1)) (>= $p6 $p5)) (or (>= q p) (>= $p6 (+ $p5 $q0))) (or (>= (+ q 1) p) (>= $p6 (+ $p5 (* 2 $q0)))) (or (>= p (+ q 3)) (>= (+ $p5 (* 2 $q0)) $p6)) (or (>= p (+ q 2)) (>= (+ $p5 $q0) $p6)) (or (>= p (+ q 1)) (>= $p5 $p6)) (or (>= p q) (>= $p5 (+ $q0 $p6))) (or (>= (+ p 1) q) (>= $p5 (+ (* 2 $q0) $p6))))) (or (>= $q0 1) (and (or (>= q (+ p 3)) (>= $p5 (+ (* 2 $q0) $p6))) (or (>= q (+ p 2)) (>= $p5 (+ $q0 $p6))) (or (>= q (+ p 1)) (>= $p5 $p6)) (or (>= q p) (>= (+ $p5 $q0) $p6)) (or (>= (+ q 1) p) (>= (+ $p5 (* 2 $q0)) $p6)) (or (>= p (+ q 3)) (>= $p6 (+ $p5 (* 2 $q0)))) (or (>= p (+ q 2)) (>= $p6 (+ $p5 $q0))) (or (>= p (+ q 1)) (>= $p6 $p5)) (or (>= p q) (>= (+ $q0 $p6) $p5)) (or (>= (+ p 1) q) (>= (+ (* 2 $q0) $p6) $p5)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ owners 1)) (and (or (>= 0 (+ $q0 3)) (>= (+ (* 2 owners) $p0) 0)) (or (>= 0 (+ $q0 2)) (>= (+ owners $p0) 0)) (or (>= 0 (+ $q0 1)) (>= $p0 0)) (or (>= 0 $q0) (>= $p0 (+ 0 owners))) (or (>= (+ 0 1) $q0) (>= $p0 (+ 0 (* 2 owners)))) (or (>= $q0 (+ 0 3)) (>= (+ 0 (* 2 owners)) $p0)) (or (>= $q0 (+ 0 2)) (>= (+ 0 owners) $p0)) (or (>= $q0 (+ 0 1)) (>= 0 $p0)) (or (>= $q0 0) (>= 0 (+ owners $p0))) (or (>= (+ $q0 1) 0) (>= 0 (+ (* 2 owners) $p0))))) (or (>= owners 1) (and (or (>= 0 (+ $q0 3)) (>= 0 (+ (* 2 owners) $p0))) (or (>= 0 (+ $q0 2)) (>= 0 (+ owners $p0))) (or (>= 0 (+ $q0 1)) (>= 0 $p0)) (or (>= 0 $q0) (>= (+ 0 owners) $p0)) (or (>= (+ 0 1) $q0) (>= (+ 0 (* 2 owners)) $p0)) (or (>= $q0 (+ 0 3)) (>= $p0 (+ 0 (* 2 owners)))) (or (>= $q0 (+ 0 2)) (>= $p0 (+ 0 owners))) (or (>= $q0 (+ 0 1)) (>= $p0 0)) (or (>= $q0 0) (>= (+ owners $p0) 0)) (or (>= (+ $q0 1) 0) (>= (+ (* 2 owners) $p0) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ k 1)) (and (or (>= 0 (+ q 3)) (>= (+ (* 2 k) $p1) 0)) (or (>= 0 (+ q 2)) (>= (+ k $p1) 0)) (or (>= 0 (+ q 1)) (>= $p1 0)) (or (>= 0 q) (>= $p1 (+ 0 k))) (or (>= (+ 0 1) q) (>= $p1 (+ 0 (* 2 k)))) (or (>= q (+ 0 3)) (>= (+ 0 (* 2 k)) $p1)) (or (>= q (+ 0 2)) (>= (+ 0 k) $p1)) (or (>= q (+ 0 1)) (>= 0 $p1)) (or (>= q 0) (>= 0 (+ k $p1))) (or (>= (+ q 1) 0) (>= 0 (+ (* 2 k) $p1))))) (or (>= k 1) (and (or (>= 0 (+ q 3)) (>= 0 (+ (* 2 k) $p1))) (or (>= 0 (+ q 2)) (>= 0 (+ k $p1))) (or (>= 0 (+ q 1)) (>= 0 $p1)) (or (>= 0 q) (>= (+ 0 k) $p1)) (or (>= (+ 0 1) q) (>= (+ 0 (* 2 k)) $p1)) (or (>= q (+ 0 3)) (>= $p1 (+ 0 (* 2 k)))) (or (>= q (+ 0 2)) (>= $p1 (+ 0 k))) (or (>= q (+ 0 1)) (>= $p1 0)) (or (>= q 0) (>= (+ k $p1) 0)) (or (>= (+ q 1) 0) (>= (+ (* 2 k) $p1) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ k 1)) (and (or (>= 0 (+ p 3)) (>= (+ (* 2 k) $p3) 0)) (or (>= 0 (+ p 2)) (>= (+ k $p3) 0)) (or (>= 0 (+ p 1)) (>= $p3 0)) (or (>= 0 p) (>= $p3 (+ 0 k))) (or (>= (+ 0 1) p) (>= $p3 (+ 0 (* 2 k)))) (or (>= p (+ 0 3)) (>= (+ 0 (* 2 k)) $p3)) (or (>= p (+ 0 2)) (>= (+ 0 k) $p3)) (or (>= p (+ 0 1)) (>= 0 $p3)) (or (>= p 0) (>= 0 (+ k $p3))) (or (>= (+ p 1) 0) (>= 0 (+ (* 2 k) $p3))))) (or (>= k 1) (and (or (>= 0 (+ p 3)) (>= 0 (+ (* 2 k) $p3))) (or (>= 0 (+ p 2)) (>= 0 (+ k $p3))) (or (>= 0 (+ p 1)) (>= 0 $p3)) (or (>= 0 p) (>= (+ 0 k) $p3)) (or (>= (+ 0 1) p) (>= (+ 0 (* 2 k)) $p3)) (or (>= p (+ 0 3)) (>= $p3 (+ 0 (* 2 k)))) (or (>= p (+ 0 2)) (>= $p3 (+ 0 k))) (or (>= p (+ 0 1)) (>= $p3 0)) (or (>= p 0) (>= (+ k $p3) 0)) (or (>= (+ p 1) 0) (>= (+ (* 2 k) $p3) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ k 1)) (and (or (>= 0 (+ g 3)) (>= (+ (* 2 k) $p4) 0)) (or (>= 0 (+ g 2)) (>= (+ k $p4) 0)) (or (>= 0 (+ g 1)) (>= $p4 0)) (or (>= 0 g) (>= $p4 (+ 0 k))) (or (>= (+ 0 1) g) (>= $p4 (+ 0 (* 2 k)))) (or (>= g (+ 0 3)) (>= (+ 0 (* 2 k)) $p4)) (or (>= g (+ 0 2)) (>= (+ 0 k) $p4)) (or (>= g (+ 0 1)) (>= 0 $p4)) (or (>= g 0) (>= 0 (+ k $p4))) (or (>= (+ g 1) 0) (>= 0 (+ (* 2 k) $p4))))) (or (>= k 1) (and (or (>= 0 (+ g 3)) (>= 0 (+ (* 2 k) $p4))) (or (>= 0 (+ g 2)) (>= 0 (+ k $p4))) (or (>= 0 (+ g 1)) (>= 0 $p4)) (or (>= 0 g) (>= (+ 0 k) $p4)) (or (>= (+ 0 1) g) (>= (+ 0 (* 2 k)) $p4)) (or (>= g (+ 0 3)) (>= $p4 (+ 0 (* 2 k)))) (or (>= g (+ 0 2)) (>= $p4 (+ 0 k))) (or (>= g (+ 0 1)) (>= $p4 0)) (or (>= g 0) (>= (+ k $p4) 0)) (or (>= (+ g 1) 0) (>= (+ (* 2 k) $p4) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ k 1)) (and (or (>= q (+ p 3)) (>= (+ (* 2 k) $p3) $p1)) (or (>= q (+ p 2)) (>= (+ k $p3) $p1)) (or (>= q (+ p 1)) (>= $p3 $p1)) (or (>= q p) (>= $p3 (+ $p1 k))) (or (>= (+ q 1) p) (>= $p3 (+ $p1 (* 2 k)))) (or (>= p (+ q 3)) (>= (+ $p1 (* 2 k)) $p3)) (or (>= p (+ q 2)) (>= (+ $p1 k) $p3)) (or (>= p (+ q 1)) (>= $p1 $p3)) (or (>= p q) (>= $p1 (+ k $p3))) (or (>= (+ p 1) q) (>= $p1 (+ (* 2 k) $p3))))) (or (>= k 1) (and (or (>= q (+ p 3)) (>= $p1 (+ (* 2 k) $p3))) (or (>= q (+ p 2)) (>= $p1 (+ k $p3))) (or (>= q (+ p 1)) (>= $p1 $p3)) (or (>= q p) (>= (+ $p1 k) $p3)) (or (>= (+ q 1) p) (>= (+ $p1 (* 2 k)) $p3)) (or (>= p (+ q 3)) (>= $p3 (+ $p1 (* 2 k)))) (or (>= p (+ q 2)) (>= $p3 (+ $p1 k))) (or (>= p (+ q 1)) (>= $p3 $p1)) (or (>= p q) (>= (+ k $p3) $p1)) (or (>= (+ p 1) q) (>= (+ (* 2 k) $p3) $p1)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ k 1)) (and (or (>= q (+ g 3)) (>= (+ (* 2 k) $p4) $p1)) (or (>= q (+ g 2)) (>= (+ k $p4) $p1)) (or (>= q (+ g 1)) (>= $p4 $p1)) (or (>= q g) (>= $p4 (+ $p1 k))) (or (>= (+ q 1) g) (>= $p4 (+ $p1 (* 2 k)))) (or (>= g (+ q 3)) (>= (+ $p1 (* 2 k)) $p4)) (or (>= g (+ q 2)) (>= (+ $p1 k) $p4)) (or (>= g (+ q 1)) (>= $p1 $p4)) (or (>= g q) (>= $p1 (+ k $p4))) (or (>= (+ g 1) q) (>= $p1 (+ (* 2 k) $p4))))) (or (>= k 1) (and (or (>= q (+ g 3)) (>= $p1 (+ (* 2 k) $p4))) (or (>= q (+ g 2)) (>= $p1 (+ k $p4))) (or (>= q (+ g 1)) (>= $p1 $p4)) (or (>= q g) (>= (+ $p1 k) $p4)) (or (>= (+ q 1) g) (>= (+ $p1 (* 2 k)) $p4)) (or (>= g (+ q 3)) (>= $p4 (+ $p1 (* 2 k)))) (or (>= g (+ q 2)) (>= $p4 (+ $p1 k))) (or (>= g (+ q 1)) (>= $p4 $p1)) (or (>= g q) (>= (+ k $p4) $p1)) (or (>= (+ g 1) q) (>= (+ (* 2 k) $p4) $p1)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ k 1)) (and (or (>= p (+ g 3)) (>= (+ (* 2 k) $p4) $p3)) (or (>= p (+ g 2)) (>= (+ k $p4) $p3)) (or (>= p (+ g 1)) (>= $p4 $p3)) (or (>= p g) (>= $p4 (+ $p3 k))) (or (>= (+ p 1) g) (>= $p4 (+ $p3 (* 2 k)))) (or (>= g (+ p 3)) (>= (+ $p3 (* 2 k)) $p4)) (or (>= g (+ p 2)) (>= (+ $p3 k) $p4)) (or (>= g (+ p 1)) (>= $p3 $p4)) (or (>= g p) (>= $p3 (+ k $p4))) (or (>= (+ g 1) p) (>= $p3 (+ (* 2 k) $p4))))) (or (>= k 1) (and (or (>= p (+ g 3)) (>= $p3 (+ (* 2 k) $p4))) (or (>= p (+ g 2)) (>= $p3 (+ k $p4))) (or (>= p (+ g 1)) (>= $p3 $p4)) (or (>= p g) (>= (+ $p3 k) $p4)) (or (>= (+ p 1) g) (>= (+ $p3 (* 2 k)) $p4)) (or (>= g (+ p 3)) (>= $p4 (+ $p3 (* 2 k)))) (or (>= g (+ p 2)) (>= $p4 (+ $p3 k))) (or (>= g (+ p 1)) (>= $p4 $p3)) (or (>= g p) (>= (+ k $p4) $p3)) (or (>= (+ g 1) p) (>= (+ (* 2 k) $p4) $p3)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ q 1)) (and (or (>= 0 (+ k 3)) (>= (+ (* 2 q) $p1) 0)) (or (>= 0 (+ k 2)) (>= (+ q $p1) 0)) (or (>= 0 (+ k 1)) (>= $p1 0)) (or (>= 0 k) (>= $p1 (+ 0 q))) (or (>= (+ 0 1) k) (>= $p1 (+ 0 (* 2 q)))) (or (>= k (+ 0 3)) (>= (+ 0 (* 2 q)) $p1)) (or (>= k (+ 0 2)) (>= (+ 0 q) $p1)) (or (>= k (+ 0 1)) (>= 0 $p1)) (or (>= k 0) (>= 0 (+ q $p1))) (or (>= (+ k 1) 0) (>= 0 (+ (* 2 q) $p1))))) (or (>= q 1) (and (or (>= 0 (+ k 3)) (>= 0 (+ (* 2 q) $p1))) (or (>= 0 (+ k 2)) (>= 0 (+ q $p1))) (or (>= 0 (+ k 1)) (>= 0 $p1)) (or (>= 0 k) (>= (+ 0 q) $p1)) (or (>= (+ 0 1) k) (>= (+ 0 (* 2 q)) $p1)) (or (>= k (+ 0 3)) (>= $p1 (+ 0 (* 2 q)))) (or (>= k (+ 0 2)) (>= $p1 (+ 0 q))) (or (>= k (+ 0 1)) (>= $p1 0)) (or (>= k 0) (>= (+ q $p1) 0)) (or (>= (+ k 1) 0) (>= (+ (* 2 q) $p1) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ q 1)) (and (or (>= 0 (+ $q0 3)) (>= (+ (* 2 q) $p5) 0)) (or (>= 0 (+ $q0 2)) (>= (+ q $p5) 0)) (or (>= 0 (+ $q0 1)) (>= $p5 0)) (or (>= 0 $q0) (>= $p5 (+ 0 q))) (or (>= (+ 0 1) $q0) (>= $p5 (+ 0 (* 2 q)))) (or (>= $q0 (+ 0 3)) (>= (+ 0 (* 2 q)) $p5)) (or (>= $q0 (+ 0 2)) (>= (+ 0 q) $p5)) (or (>= $q0 (+ 0 1)) (>= 0 $p5)) (or (>= $q0 0) (>= 0 (+ q $p5))) (or (>= (+ $q0 1) 0) (>= 0 (+ (* 2 q) $p5))))) (or (>= q 1) (and (or (>= 0 (+ $q0 3)) (>= 0 (+ (* 2 q) $p5))) (or (>= 0 (+ $q0 2)) (>= 0 (+ q $p5))) (or (>= 0 (+ $q0 1)) (>= 0 $p5)) (or (>= 0 $q0) (>= (+ 0 q) $p5)) (or (>= (+ 0 1) $q0) (>= (+ 0 (* 2 q)) $p5)) (or (>= $q0 (+ 0 3)) (>= $p5 (+ 0 (* 2 q)))) (or (>= $q0 (+ 0 2)) (>= $p5 (+ 0 q))) (or (>= $q0 (+ 0 1)) (>= $p5 0)) (or (>= $q0 0) (>= (+ q $p5) 0)) (or (>= (+ $q0 1) 0) (>= (+ (* 2 q) $p5) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ q 1)) (and (or (>= k (+ $q0 3)) (>= (+ (* 2 q) $p5) $p1)) (or (>= k (+ $q0 2)) (>= (+ q $p5) $p1)) (or (>= k (+ $q0 1)) (>= $p5 $p1)) (or (>= k $q0) (>= $p5 (+ $p1 q))) (or (>= (+ k 1) $q0) (>= $p5 (+ $p1 (* 2 q)))) (or (>= $q0 (+ k 3)) (>= (+ $p1 (* 2 q)) $p5)) (or (>= $q0 (+ k 2)) (>= (+ $p1 q) $p5)) (or (>= $q0 (+ k 1)) (>= $p1 $p5)) (or (>= $q0 k) (>= $p1 (+ q $p5))) (or (>= (+ $q0 1) k) (>= $p1 (+ (* 2 q) $p5))))) (or (>= q 1) (and (or (>= k (+ $q0 3)) (>= $p1 (+ (* 2 q) $p5))) (or (>= k (+ $q0 2)) (>= $p1 (+ q $p5))) (or (>= k (+ $q0 1)) (>= $p1 $p5)) (or (>= k $q0) (>= (+ $p1 q) $p5)) (or (>= (+ k 1) $q0) (>= (+ $p1 (* 2 q)) $p5)) (or (>= $q0 (+ k 3)) (>= $p5 (+ $p1 (* 2 q)))) (or (>= $q0 (+ k 2)) (>= $p5 (+ $p1 q))) (or (>= $q0 (+ k 1)) (>= $p5 $p1)) (or (>= $q0 k) (>= (+ q $p5) $p1)) (or (>= (+ $q0 1) k) (>= (+ (* 2 q) $p5) $p1)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ s 1)) (and (or (>= 0 (+ samples 3)) (>= (+ (* 2 s) $p2) 0)) (or (>= 0 (+ samples 2)) (>= (+ s $p2) 0)) (or (>= 0 (+ samples 1)) (>= $p2 0)) (or (>= 0 samples) (>= $p2 (+ 0 s))) (or (>= (+ 0 1) samples) (>= $p2 (+ 0 (* 2 s)))) (or (>= samples (+ 0 3)) (>= (+ 0 (* 2 s)) $p2)) (or (>= samples (+ 0 2)) (>= (+ 0 s) $p2)) (or (>= samples (+ 0 1)) (>= 0 $p2)) (or (>= samples 0) (>= 0 (+ s $p2))) (or (>= (+ samples 1) 0) (>= 0 (+ (* 2 s) $p2))))) (or (>= s 1) (and (or (>= 0 (+ samples 3)) (>= 0 (+ (* 2 s) $p2))) (or (>= 0 (+ samples 2)) (>= 0 (+ s $p2))) (or (>= 0 (+ samples 1)) (>= 0 $p2)) (or (>= 0 samples) (>= (+ 0 s) $p2)) (or (>= (+ 0 1) samples) (>= (+ 0 (* 2 s)) $p2)) (or (>= samples (+ 0 3)) (>= $p2 (+ 0 (* 2 s)))) (or (>= samples (+ 0 2)) (>= $p2 (+ 0 s))) (or (>= samples (+ 0 1)) (>= $p2 0)) (or (>= samples 0) (>= (+ s $p2) 0)) (or (>= (+ samples 1) 0) (>= (+ (* 2 s) $p2) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ samples 1)) (and (or (>= 0 (+ s 3)) (>= (+ (* 2 samples) $p2) 0)) (or (>= 0 (+ s 2)) (>= (+ samples $p2) 0)) (or (>= 0 (+ s 1)) (>= $p2 0)) (or (>= 0 s) (>= $p2 (+ 0 samples))) (or (>= (+ 0 1) s) (>= $p2 (+ 0 (* 2 samples)))) (or (>= s (+ 0 3)) (>= (+ 0 (* 2 samples)) $p2)) (or (>= s (+ 0 2)) (>= (+ 0 samples) $p2)) (or (>= s (+ 0 1)) (>= 0 $p2)) (or (>= s 0) (>= 0 (+ samples $p2))) (or (>= (+ s 1) 0) (>= 0 (+ (* 2 samples) $p2))))) (or (>= samples 1) (and (or (>= 0 (+ s 3)) (>= 0 (+ (* 2 samples) $p2))) (or (>= 0 (+ s 2)) (>= 0 (+ samples $p2))) (or (>= 0 (+ s 1)) (>= 0 $p2)) (or (>= 0 s) (>= (+ 0 samples) $p2)) (or (>= (+ 0 1) s) (>= (+ 0 (* 2 samples)) $p2)) (or (>= s (+ 0 3)) (>= $p2 (+ 0 (* 2 samples)))) (or (>= s (+ 0 2)) (>= $p2 (+ 0 samples))) (or (>= s (+ 0 1)) (>= $p2 0)) (or (>= s 0) (>= (+ samples $p2) 0)) (or (>= (+ s 1) 0) (>= (+ (* 2 samples) $p2) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ p 1)) (and (or (>= 0 (+ k 3)) (>= (+ (* 2 p) $p3) 0)) (or (>= 0 (+ k 2)) (>= (+ p $p3) 0)) (or (>= 0 (+ k 1)) (>= $p3 0)) (or (>= 0 k) (>= $p3 (+ 0 p))) (or (>= (+ 0 1) k) (>= $p3 (+ 0 (* 2 p)))) (or (>= k (+ 0 3)) (>= (+ 0 (* 2 p)) $p3)) (or (>= k (+ 0 2)) (>= (+ 0 p) $p3)) (or (>= k (+ 0 1)) (>= 0 $p3)) (or (>= k 0) (>= 0 (+ p $p3))) (or (>= (+ k 1) 0) (>= 0 (+ (* 2 p) $p3))))) (or (>= p 1) (and (or (>= 0 (+ k 3)) (>= 0 (+ (* 2 p) $p3))) (or (>= 0 (+ k 2)) (>= 0 (+ p $p3))) (or (>= 0 (+ k 1)) (>= 0 $p3)) (or (>= 0 k) (>= (+ 0 p) $p3)) (or (>= (+ 0 1) k) (>= (+ 0 (* 2 p)) $p3)) (or (>= k (+ 0 3)) (>= $p3 (+ 0 (* 2 p)))) (or (>= k (+ 0 2)) (>= $p3 (+ 0 p))) (or (>= k (+ 0 1)) (>= $p3 0)) (or (>= k 0) (>= (+ p $p3) 0)) (or (>= (+ k 1) 0) (>= (+ (* 2 p) $p3) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ p 1)) (and (or (>= 0 (+ $q0 3)) (>= (+ (* 2 p) $p6) 0)) (or (>= 0 (+ $q0 2)) (>= (+ p $p6) 0)) (or (>= 0 (+ $q0 1)) (>= $p6 0)) (or (>= 0 $q0) (>= $p6 (+ 0 p))) (or (>= (+ 0 1) $q0) (>= $p6 (+ 0 (* 2 p)))) (or (>= $q0 (+ 0 3)) (>= (+ 0 (* 2 p)) $p6)) (or (>= $q0 (+ 0 2)) (>= (+ 0 p) $p6)) (or (>= $q0 (+ 0 1)) (>= 0 $p6)) (or (>= $q0 0) (>= 0 (+ p $p6))) (or (>= (+ $q0 1) 0) (>= 0 (+ (* 2 p) $p6))))) (or (>= p 1) (and (or (>= 0 (+ $q0 3)) (>= 0 (+ (* 2 p) $p6))) (or (>= 0 (+ $q0 2)) (>= 0 (+ p $p6))) (or (>= 0 (+ $q0 1)) (>= 0 $p6)) (or (>= 0 $q0) (>= (+ 0 p) $p6)) (or (>= (+ 0 1) $q0) (>= (+ 0 (* 2 p)) $p6)) (or (>= $q0 (+ 0 3)) (>= $p6 (+ 0 (* 2 p)))) (or (>= $q0 (+ 0 2)) (>= $p6 (+ 0 p))) (or (>= $q0 (+ 0 1)) (>= $p6 0)) (or (>= $q0 0) (>= (+ p $p6) 0)) (or (>= (+ $q0 1) 0) (>= (+ (* 2 p) $p6) 0)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ p 1)) (and (or (>= k (+ $q0 3)) (>= (+ (* 2 p) $p6) $p3)) (or (>= k (+ $q0 2)) (>= (+ p $p6) $p3)) (or (>= k (+ $q0 1)) (>= $p6 $p3)) (or (>= k $q0) (>= $p6 (+ $p3 p))) (or (>= (+ k 1) $q0) (>= $p6 (+ $p3 (* 2 p)))) (or (>= $q0 (+ k 3)) (>= (+ $p3 (* 2 p)) $p6)) (or (>= $q0 (+ k 2)) (>= (+ $p3 p) $p6)) (or (>= $q0 (+ k 1)) (>= $p3 $p6)) (or (>= $q0 k) (>= $p3 (+ p $p6))) (or (>= (+ $q0 1) k) (>= $p3 (+ (* 2 p) $p6))))) (or (>= p 1) (and (or (>= k (+ $q0 3)) (>= $p3 (+ (* 2 p) $p6))) (or (>= k (+ $q0 2)) (>= $p3 (+ p $p6))) (or (>= k (+ $q0 1)) (>= $p3 $p6)) (or (>= k $q0) (>= (+ $p3 p) $p6)) (or (>= (+ k 1) $q0) (>= (+ $p3 (* 2 p)) $p6)) (or (>= $q0 (+ k 3)) (>= $p6 (+ $p3 (* 2 p)))) (or (>= $q0 (+ k 2)) (>= $p6 (+ $p3 p))) (or (>= $q0 (+ k 1)) (>= $p6 $p3)) (or (>= $q0 k) (>= (+ p $p6) $p3)) (or (>= (+ $q0 1) k) (>= (+ (* 2 p) $p6) $p3)))))) ; lemma widely-ordered-products
(assert (and (or (>= 0 (+ g 1)) (and (or (>= 0 (+ k 3)) (>= (+ (* 2 g) $p4) 0)) (or (>= 0 (+ k 2)) (>= (+ g $p4) 0)) (or (>= 0 (+ k 1)) (>= $p4 0)) (or (>= 0 k) (>= $p4 (+ 0 g))) (or (>= (+ 0 1) k) (>= $p4 (+ 0 (* 2 g)))) (or (>= k (+ 0 3)) (>= (+ 0 (* 2 g)) $p4)) (or (>= k (+ 0 2)) (>= (+ 0 g) $p4)) (or (>= k (+ 0 1)) (>= 0 $p4)) (or (>= k 0) (>= 0 (+ g $p4))) (or (>= (+ k 1) 0) (>= 0 (+ (* 2 g) $p4))))) (or (>= g 1) (and (or (>= 0 (+ k 3)) (>= 0 (+ (* 2 g) $p4))) (or (>= 0 (+ k 2)) (>= 0 (+ g $p4))) (or (>= 0 (+ k 1)) (>= 0 $p4)) (or (>= 0 k) (>= (+ 0 g) $p4)) (or (>= (+ 0 1) k) (>= (+ 0 (* 2 g)) $p4)) (or (>= k (+ 0 3)) (>= $p4 (+ 0 (* 2 g)))) (or (>= k (+ 0 2)) (>= $p4 (+ 0 g))) (or (>= k (+ 0 1)) (>= $p4 0)) (or (>= k 0) (>= (+ g $p4) 0)) (or (>= (+ k 1) 0) (>= (+ (* 2 g) $p4) 0)))))) ; lemma widely-ordered-products
(assert (>= k 0))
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
(assert (>= k $q0))
(assert (>= 2305843009213693950 (+ $p1 shared (* 2 k))))
(assert (>= 2305843009213693951 (+ s (* 2 k))))
(assert (>= 2305843009213693951 $p2))
(assert (or (>= k (+ $p3 2305843009213693952)) (>= $p2 2305843009213693952) (>= (+ s (* 2 k)) 2305843009213693952) (>= k 2305843009213693951) (>= k (+ g $p4 2305843009213693951)) (>= $q0 2305843009213693951) (>= (+ $p1 shared (* 2 k)) 2305843009213693951) (>= shared 2305843009213693952) (>= (+ $p5 $p6) 2305843009213693952) (>= k 1152921504606846976) (>= k 2305843009213693952)))
(set-info :status unsat)
(check-sat)
(pop 1)

; at k = 2^60 the update's frame is not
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
(assert (>= k 0))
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
(assert (= k 1152921504606846976))
(assert (= q 0))
(assert (= shared 0))
(assert (>= (+ (* q k) shared (* 2 k)) 2305843009213693951))
(set-info :status sat)
(check-sat)
(pop 1)
