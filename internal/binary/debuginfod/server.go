package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// A server is one URL, and whether it is worth waiting for.
type server struct {
	base *url.URL
	name string // without a password
	// signs says that its files must have IMA signatures.
	signs bool

	watch sync.Once
	heard context.Context // done once it has answered anything
	hear  context.CancelFunc

	down   context.Context // done once we have given up on it, with the reason as its cause
	giveUp context.CancelCauseFunc
}

func newServer(base *url.URL, signs bool) *server {
	s := &server{base: base, name: base.Redacted(), signs: signs}
	s.heard, s.hear = context.WithCancel(context.Background())
	s.down, s.giveUp = context.WithCancelCause(context.Background())
	return s
}

// watchFirstAnswer gives up on a server that shows no sign of life. A healthy one
// may take a minute to unpack a file from a package, so if the first answer is
// slow, it is asked for its front page, which takes no work.
func (c *Client) watchFirstAnswer(s *server) {
	ctx, cancel := context.WithTimeout(s.heard, c.patience)
	defer cancel()
	select {
	case <-ctx.Done():
	case <-s.down.Done():
		return
	case <-time.After(c.patience / 6):
		if response, err := c.get(ctx, s, s.base.JoinPath("/")); err == nil {
			_ = response.Body.Close()
		}
		<-ctx.Done()
	}
	if s.heard.Err() == nil {
		s.giveUp(fmt.Errorf("unreachable: no answer in %v", c.patience))
	}
}

func (c *Client) get(ctx context.Context, s *server, target *url.URL) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = c.header.Clone()
	client := *c.http
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		s.hear()
		return c.checkRedirect(next, via)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which the server's name replaces
	}
	s.hear()
	return response, nil
}

// checkRedirect keeps the user's headers, which may be secret, from other hosts.
func (c *Client) checkRedirect(next *http.Request, via []*http.Request) error {
	from, to := via[0].URL, next.URL
	switch {
	case len(via) >= 10:
		return errors.New("too many redirects")
	case to.Scheme != "http" && to.Scheme != "https":
		return fmt.Errorf("redirected to a %s URL", to.Scheme)
	case to.Host != from.Host || from.Scheme == "https" && to.Scheme != "https":
		for name := range c.header {
			next.Header.Del(name)
		}
	}
	return nil
}

func newHTTPClient() *http.Client {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     10 * time.Second,
	}
	transport.RegisterProtocol("file", http.NewFileTransport(http.Dir("/")))
	return &http.Client{Transport: transport}
}
