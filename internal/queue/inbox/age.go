package inbox

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// arrival is when a file was last written or moved. Its time of modification would be older after a move.
func arrival(path string) time.Time {
	var status unix.Stat_t
	if unix.Lstat(path, &status) != nil {
		return time.Now()
	}
	return time.Unix(status.Ctim.Unix())
}

// diskTime reads the clock by which the inbox's files are stamped, which on a network is another machine's.
// It is zero if the stamps cannot tell a file's age.
func (in Inbox) diskTime() time.Time {
	own := in.state("claims")
	longAgo := time.Unix(1, 0)
	if os.Chtimes(own, longAgo, longAgo) != nil {
		return time.Time{}
	}
	stamp := arrival(own)
	// Some file systems count whole seconds, and some only repeat the time of modification, which a copying program sets.
	if stamp.Nanosecond() == 0 {
		return time.Time{}
	}
	return stamp
}

// age is how long nothing in an entry had changed at diskTime. An entry that lay there before the watcher came need not settle again.
func age(path string, diskTime time.Time) time.Duration {
	var latest time.Time
	walk(path, func(name string, _ fs.FileInfo) {
		if changed := arrival(name); changed.After(latest) {
			latest = changed
		}
	})
	if latest.IsZero() {
		return 0
	}
	return max(diskTime.Sub(latest), 0)
}
