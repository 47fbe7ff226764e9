version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, nolintlint, unconvert, unparam]
  settings:
    errcheck:
      # Deferred closes of what was only read, and removals of what is only scratch.
      exclude-functions:
        - (*os.File).Close
        - (*os.Root).Close
        - (io.Closer).Close
        - (io/fs.File).Close
        - (*archive/zip.ReadCloser).Close
        - (*github.com/gofrs/flock.Flock).Close
        - (*github.com/fsnotify/fsnotify.Watcher).Close
        - golang.org/x/sys/unix.Close
        - os.Remove
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
