package debuginfod

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

func TestRetries(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for _, c := range []struct {
		limit           string
		fail            http.HandlerFunc
		failures, asked int32
	}{
		{"", status(503), 2, 3},
		{"", cutShort, 1, 2},
		{"", status(503), 9, 3},
		{"0", status(503), 9, 1},
		{"5", cutShort, 5, 6},
		{"5", status(404), 9, 1},
		{"5", status(403), 9, 1},
	} {
		var asked atomic.Int32
		setUp(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/" && asked.Add(1) <= c.failures {
				c.fail(w, r)
			} else {
				whole(w, r)
			}
		}))
		t.Setenv("DEBUGINFOD_RETRY_LIMIT", c.limit)
		client := New(EnvURLs(), nil)
		_, err := client.Fetch(t.Context(), someID, DebugInfo)
		if arrives := c.asked > c.failures; asked.Load() != c.asked || (err == nil) != arrives || arrives && client.Err() != nil {
			t.Errorf("%+v: asked %d times, with the errors %v and %v", c, asked.Load(), err, client.Err())
		}
	}
}

func TestSignatures(t *testing.T) {
	keys, file := t.TempDir(), write(t, testenv.Temp(t, "file"), contents)
	// sign has OpenSSL make a key, and returns IMA's attribute for the file.
	sign := func(certificate, form string, algorithm ...string) string {
		key := testenv.Temp(t, "key")
		testenv.Run(t, "openssl", append([]string{
			"req", "-x509", "-nodes", "-subj", "/CN=test", "-keyout", key, "-out", certificate, "-outform", form, "-newkey",
		}, algorithm...)...)
		signature := testenv.Run(t, "openssl", "dgst", "-sha256", "-sign", key, file)
		return fmt.Sprintf("030204%08x%04x%x", 1, len(signature), signature)
	}
	curve := []string{"ec", "-pkeyopt", "ec_paramgen_curve:P-256"}
	byRSA, byCurve := sign(filepath.Join(keys, "a.pem"), "PEM", "rsa:2048"), sign(filepath.Join(keys, "b.der"), "DER", curve...)
	for _, c := range []struct{ policy, signature, body, refusal string }{
		{"ima:enforcing", byRSA, contents, ""},
		{"ima:enforcing", byCurve, contents, ""},
		{"ima:enforcing ima:ignore", "", contents, ""},
		{"ima:enforcing", "", contents, "without the signature"},
		{"ima:enforcing", "0302", contents, "not IMA's"},
		{"ima:enforcing", byCurve, contents + "more", "no key"},
		{"ima:enforcing", sign(testenv.Temp(t, "stranger.pem"), "PEM", curve...), contents, "no key"},
	} {
		cache := setUp(t, c.policy, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-DEBUGINFOD-IMASIGNATURE", c.signature)
			_, _ = w.Write([]byte(c.body))
		}), "ima:ignore")
		t.Setenv("DEBUGINFOD_IMA_CERT_PATH", keys+string(filepath.ListSeparator))
		_, err := New(EnvURLs(), nil).Fetch(t.Context(), someID, DebugInfo)
		cached, _ := filepath.Glob(filepath.Join(cache, "*", "*"))
		if good := c.refusal == ""; (err == nil) != good || !strings.Contains(fmt.Sprint(err), c.refusal) || (len(cached) == 1) != good {
			t.Errorf("%s with %.12s: error %v, cached %v; want %q", c.policy, c.signature, err, cached, c.refusal)
		}
	}
}

func TestMalformedURLIsNotBlamedOnTheEnvironment(t *testing.T) {
	setUp(t)
	if got := fmt.Sprint(New([]string{"http://[bad"}, nil).Err()); !strings.Contains(got, "malformed") || strings.Contains(got, "DEBUGINFOD_URLS") {
		t.Error(got)
	}
}
