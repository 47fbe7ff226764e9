package early

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Between collections the heap grows by a third, and by headroomBytes more.
	growthPercent = 33
	headroomBytes = 20 << 20
	// Go takes any smaller heap for one of this size.
	leastHeapBytes = 4 << 20
	// A small heap gets a high percentage, which would multiply a sudden rise before the pace is set again. This caps the process meanwhile.
	smallHeapCapBytes = 4 * headroomBytes
)

// paceCollector spaces the collections. By default a small heap is collected every few attempts, and a large one doubles.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	heap := max(live[0].Value.Uint64(), leastHeapBytes)
	debug.SetGCPercent(growthPercent + int(100*headroomBytes/heap)) //nolint:gosec // It is at most 500.
	if heap < headroomBytes {
		debug.SetMemoryLimit(smallHeapCapBytes)
	} else {
		debug.SetMemoryLimit(math.MaxInt64)
	}
	// The next collection finds this unreachable, and so sets the pace again.
	runtime.AddCleanup(new([64]byte), func(struct{}) { paceCollector() }, struct{}{})
}
