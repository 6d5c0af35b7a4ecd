package weir

import "fmt"

// Add gives a + b, but panics where + would wrap round into a wrong result.
func Add[T ~int | ~int64](a, b T) T {
	sum := a + b
	if (sum > a) != (b > 0) {
		panic(fmt.Errorf("%d + %d overflows", a, b))
	}
	return sum
}
