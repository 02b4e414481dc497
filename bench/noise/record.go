package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/perfunwind/perfunwind/profile"
)

const (
	runs    = 12
	samples = 10_000 // in each run, roughly
)

// A program is a shell command that does the same work each time, in about a second.
type program struct{ name, command string }

var programs = []program{
	{"xz", `head -c 2500000 "$(command -v perf)" | xz -6 -T1`},
	{"sqlite", `sqlite3 :memory: "create table t as select value a, hex(value*2654435761%1000003) b from generate_series(1,500000);
		create index i on t(b); select count(*) from t x join t y on x.b = y.b"`},
	{"perl", `PERL_HASH_SEED=1 perl -e 'for (1..1200000) { $_ = "k" . $_ * 7919 % 50021; s/1(\d)/$1x/; $h{$_}++ } print sort keys %h'`},
	{"gcc", `seq 250 | sed 's/.*/int f&(int *a, int n) { int s = &; for (int i = 0; i < n; i++) s += a[i] % & ? s * i : a[s]; return s; }/' |
		gcc -O2 -S -o - -x c -`},
}

// profiles returns the files of the program's runs, and records those that dir does not have yet.
func (p program) profiles(dir string) ([]string, error) {
	var paths []string
	rate := int64(0)
	for i := range runs {
		path := filepath.Join(dir, fmt.Sprintf("%s-%d.pb.gz", p.name, i))
		paths = append(paths, path)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		if rate == 0 {
			trial, err := p.record(dir, samples)
			if err != nil {
				return nil, err
			}
			rate = samples * samples / max(trial.Stats.Samples, 1)
		}
		result, err := p.record(dir, rate)
		if err != nil {
			return nil, err
		}
		var encoded bytes.Buffer
		if _, err := result.WriteTo(&encoded); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, encoded.Bytes(), 0o644); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func (p program) record(dir string, rate int64) (*profile.Result, error) {
	data := filepath.Join(dir, "perf.data")
	defer os.Remove(data)
	perf := exec.Command("perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", strconv.FormatInt(rate, 10), "-o", data, "sh", "-c", p.command)
	perf.Stderr = os.Stderr
	if err := perf.Run(); err != nil {
		return nil, fmt.Errorf("recording %s: %w", p.name, err)
	}
	return profile.Convert(context.Background(), profile.Options{}, data)
}
