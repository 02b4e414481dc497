// Service keeps goroutines, the collector, stack growth, the vDSO and cgo busy.
// Given a file name, it also writes its own CPU profile there.
package main

/*
__attribute__((noinline)) static long c_leaf(long n) {
	volatile long sum = 0;
	for (long i = 0; i < n; i++) sum += i;
	return sum;
}
__attribute__((noinline)) long c_work(long n) { return c_leaf(n) + 1; }
*/
import "C"

import (
	"crypto/sha256"
	"encoding/json"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"sort"
	"sync"
	"time"
)

type order struct {
	Items []int
	Notes map[string]string
}

//go:noinline
func encode() int {
	o := order{Items: make([]int, 400), Notes: map[string]string{"a": "b", "c": "d"}}
	data, _ := json.Marshal(o)
	_ = json.Unmarshal(data, &o)
	return len(o.Items)
}

var blob [100_000]byte

//go:noinline
func hash() int { return int(sha256.Sum256(blob[:])[0]) }

//go:noinline
func rank() int {
	values := make([]int, 2000)
	for i := range values {
		values[i] = i * 7919 % 2003
	}
	sort.Ints(values)
	return values[0]
}

//go:noinline
func native() int { return int(C.c_work(100_000)) }

//go:noinline
func clock() (n int) {
	for range 1000 {
		n += time.Now().Nanosecond()
	}
	return n
}

//go:noinline
func grow(depth int) int {
	var pad [32]int
	if pad[depth%32] = depth; depth == 0 {
		return 0
	}
	return grow(depth-1) + pad[depth%7]
}

// handle takes each step a number of times.
//
//go:noinline
func handle(times int, done chan<- int) {
	if times > 1 {
		runtime.LockOSThread() // each thread has a timer of its own
		defer runtime.UnlockOSThread()
	}
	sum := grow(40)
	for _, step := range []func() int{encode, hash, rank, native, clock} {
		for range times {
			sum += step()
		}
	}
	done <- sum
}

func main() {
	clients, requests, times := 4, 200, 1
	if len(os.Args) > 1 {
		out, err := os.Create(os.Args[1])
		if err == nil {
			err = pprof.StartCPUProfile(out)
		}
		if err != nil {
			log.Fatal(err)
		}
		defer pprof.StopCPUProfile()
		// Steps that outlast the profiler's period are measured with little error.
		clients, requests, times = 1, 1, 15_000
	}
	var running sync.WaitGroup
	for range clients {
		running.Go(func() {
			done := make(chan int)
			for range requests {
				go handle(times, done)
				<-done
			}
		})
	}
	running.Wait()
}
