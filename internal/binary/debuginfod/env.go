package debuginfod

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// EnvURLs returns the words of DEBUGINFOD_URLS: servers, and signature policies for those after them.
func EnvURLs() []string { return strings.Fields(os.Getenv("DEBUGINFOD_URLS")) }

func isPolicy(word string) bool { return strings.HasPrefix(word, "ima:") }

// New returns a client for some servers, or nil if there are none. Its other settings
// are elfutils' environment variables. It touches neither the network nor the cache.
//
// Unless it is nil, progress is called during each download, on the goroutine
// that called Fetch. total is 0 while the size is unknown. The last call has
// done == total, whether or not the download succeeded.
func New(urls []string, progress func(what string, done, total int64)) *Client {
	if !slices.ContainsFunc(urls, func(word string) bool { return !isPolicy(word) }) {
		return nil
	}
	if progress == nil {
		progress = func(string, int64, int64) {}
	}
	c := &Client{progress: progress, http: newHTTPClient(), patience: 3 * time.Second, keys: sync.OnceValue(imaKeys)}
	c.stall = time.Duration(c.limit("DEBUGINFOD_TIMEOUT", 90, 32)) * time.Second
	c.maxTime = time.Duration(c.limit("DEBUGINFOD_MAXTIME", 0, 32)) * time.Second
	c.maxSize = c.limit("DEBUGINFOD_MAXSIZE", 0, 63)
	c.header = c.readHeaders(os.Getenv("DEBUGINFOD_HEADERS_FILE"))
	c.retries = max(c.number("DEBUGINFOD_RETRY_LIMIT", 2, 16), 0)
	enforcing := false
	for i, word := range urls {
		if isPolicy(word) {
			enforcing = word != "ima:ignore" // a misspelt policy must not turn checks off
			continue
		}
		if !strings.Contains(word, "://") {
			word = "http://" + word // as curl assumes for elfutils
		}
		base, err := url.Parse(word)
		if err != nil {
			// The text may hold a password, and so may err.
			c.note("debuginfod's servers", fmt.Errorf("entry %d is a malformed URL", i+1))
			continue
		}
		c.servers = append(c.servers, newServer(base, enforcing))
	}
	return c
}

// number reads a number of this many bits.
func (c *Client) number(variable string, preset int64, bits int) int64 {
	n := preset
	if text := strings.TrimSpace(os.Getenv(variable)); text != "" {
		if parsed, err := strconv.ParseInt(text, 10, bits); err == nil {
			n = parsed
		} else {
			c.note(variable, fmt.Errorf("ignored %q, which is not a whole number or is too large", text))
		}
	}
	return n
}

// limit is a number for which zero or less means no limit, which is the largest number.
func (c *Client) limit(variable string, preset int64, bits int) int64 {
	n := c.number(variable, preset, bits)
	if n <= 0 {
		return math.MaxInt64 >> (64 - bits)
	}
	return n
}

// readHeaders reads a file of "Name: value" lines, if there is one.
func (c *Client) readHeaders(path string) http.Header {
	header := http.Header{}
	if path == "" {
		return header
	}
	text, err := os.ReadFile(path)
	if err != nil {
		c.note("DEBUGINFOD_HEADERS_FILE", err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if name, value, ok := strings.Cut(line, ":"); ok && name != "" && !strings.ContainsAny(name, " \t") {
			header.Add(name, strings.TrimSpace(value))
		} else if line != "" {
			c.note("DEBUGINFOD_HEADERS_FILE", fmt.Errorf("ignored line %d, which is not NAME: VALUE", i+1))
		}
	}
	return header
}
