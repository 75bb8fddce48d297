// Goroutines that keep the garbage collector busy, a timer, and a child process.
package main

import (
	"fmt"
	"os/exec"
	"runtime"
	"time"
)

type node struct{ left, right *node }

func grow(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{grow(depth - 1), grow(depth - 1)}
}

func (n *node) size() int {
	if n.left == nil {
		return 1
	}
	return 1 + n.left.size() + n.right.size()
}

func main() {
	sums := make(chan int)
	for i := 0; i < 8; i++ {
		go func() {
			sum := 0
			for j := 0; j < 20; j++ {
				sum += grow(12).size()
			}
			time.Sleep(time.Millisecond)
			sums <- sum
		}()
	}
	total := 0
	for i := 0; i < 8; i++ {
		total += <-sums
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	output, err := exec.Command("echo", "from a child").Output()
	fmt.Println(total, memory.NumGC > 0, string(output), err)
}
