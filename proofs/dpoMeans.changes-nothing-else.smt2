; dpverify proofs, format 2
; dpoMeans/changes-nothing-else: only the update's frame changes.
; For k 1.., owners 1.., and any role, q, shared, s and samples.
; Rests on dpoMeans/in-bounds.
(set-logic ALL)

; The failure of each of these simplifies to false:
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: parameters[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: samples[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: one[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: contribution[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: leaf[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: sum.result[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: gradient[].leaf[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: gradient[].result[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: shared[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: owned[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: assemble.leaf[i], which is not dpoMeans's to change, holds the right word
; g=0 p=0, g=0 p=1, g=1 p=0, g=1 p=1: assemble.result[i], which is not dpoMeans's to change, holds the right word
(push 1)
(assert false)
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
(declare-fun copy () Int)
(declare-fun i () Int)
(declare-fun $q0 () Int) (declare-fun $r0 () Int) ; divmod (+ owners k (- 1)) owners
(assert (=> (> owners 0) (and (= $q0 (div (+ owners k (- 1)) owners)) (= $r0 (mod (+ owners k (- 1)) owners)))))
(assert (=> (< owners 0) (and (= $q0 (div (- (+ owners k (- 1))) (- owners))) (= $r0 (- (mod (- (+ owners k (- 1))) (- owners)))))))
(assert (=> (= owners 0) (and (= $q0 0) (= $r0 (+ owners k (- 1))))))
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
(assert (or (and (>= copy 0) (>= 0 copy) (>= i 0) (>= k (+ i (* k p) 1))) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= (* s samples) (+ i 1))) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= 0 i)) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= (+ s (* 2 k)) (+ i 1))) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= k i)) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= k (+ i g (* g k)))) (and (>= copy 0) (>= (* owners g) (+ copy 1)) (>= i 0) (>= $q0 i)) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= shared (+ i 1))) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= (+ (* q $q0) (* p $q0)) (+ i 1))) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= (* 2 k) (+ i 1))) (and (>= copy 0) (>= 0 copy) (>= i 0) (>= k (+ i 1)))))
(assert (= copy 0))
(assert (= g 1))
(assert (= i 0))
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
