module github.com/tau-run/tau-run/tools

go 1.26.0
