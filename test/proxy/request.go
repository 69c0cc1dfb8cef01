package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Class sorts requests by what they cost and change.
type Class string

// The classes. Only a Write changes a release.
const (
	Read   Class = "read"
	Watch  Class = "watch"
	Write  Class = "write"
	DryRun Class = "dry run"
	Review Class = "review" // of the caller's own access
	Event  Class = "event"  // a write of an Event
)

// Request is one request that reached the proxy.
type Request struct {
	At           time.Time
	Class        Class
	Method, Path string
	Query        url.Values
	// Resource is such as "deployments". It and Name are empty where the path has none.
	Resource, Name string
	Token          string
	Body           []byte
	// Status is the API server's, or that of a fault. It is 0 while there is no answer.
	Status int
}

// Applied reports whether this was a write that the API server took.
func (r Request) Applied() bool { return r.Class == Write && r.Status/100 == 2 }

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s %d", r.At.Format("15:04:05.000"), r.Method, (&url.URL{Path: r.Path, RawQuery: r.Query.Encode()}), r.Status)
}

func describe(in *http.Request, body []byte) Request {
	r := Request{
		At: time.Now(), Method: in.Method, Path: in.URL.Path, Query: in.URL.Query(), Body: body,
		Token: strings.TrimPrefix(in.Header.Get("Authorization"), "Bearer "),
	}
	// A path is /api/VERSION or /apis/GROUP/VERSION, then [namespaces/NAME/]RESOURCE[/NAME].
	parts := strings.Split(strings.Trim(r.Path, "/"), "/")
	prefix := 3
	if parts[0] == "api" {
		prefix = 2
	}
	parts = parts[min(prefix, len(parts)):]
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	parts = append(parts, "", "")
	r.Resource, r.Name = parts[0], parts[1]

	switch {
	case r.Query.Get("watch") == "true" || r.Query.Get("watch") == "1":
		r.Class = Watch
	case r.Method == http.MethodGet:
		r.Class = Read
	case strings.HasPrefix(r.Resource, "selfsubject"):
		r.Class = Review
	// A delete carries its options in the body.
	case r.Query.Has("dryRun"), r.Method == http.MethodDelete && strings.Contains(string(body), `"dryRun"`):
		r.Class = DryRun
	case r.Resource == "events":
		r.Class = Event
	default:
		r.Class = Write
	}
	return r
}

// Match picks requests. The proxy calls it once for each request, and never twice at a time.
type Match func(Request) bool

// Any picks every request.
func Any(Request) bool { return true }

// Is picks the requests of some classes.
func Is(classes ...Class) Match {
	return func(r Request) bool { return slices.Contains(classes, r.Class) }
}

// On narrows a match to one resource, such as "pods".
func (m Match) On(resource string) Match {
	return func(r Request) bool { return r.Resource == resource && m(r) }
}

// Having narrows a match to requests whose body has a text.
func (m Match) Having(text string) Match {
	return func(r Request) bool { return m(r) && strings.Contains(string(r.Body), text) }
}

// First narrows a match to its first n requests.
func (m Match) First(n int) Match { return m.counted(func(i int) bool { return i <= n }) }

// Nth narrows a match to its request number n, from 1.
func (m Match) Nth(n int) Match { return m.counted(func(i int) bool { return i == n }) }

// From narrows a match to its request number n and all later ones.
func (m Match) From(n int) Match { return m.counted(func(i int) bool { return i >= n }) }

// Every narrows a match to its requests number n, 2n, 3n and so on.
func (m Match) Every(n int) Match { return m.counted(func(i int) bool { return i%n == 0 }) }

func (m Match) counted(picks func(int) bool) Match {
	seen := 0
	return func(r Request) bool {
		if !m(r) {
			return false
		}
		seen++
		return picks(seen)
	}
}

// Applied picks the writes that the API server took. It is for After and LoseAnswer, where the answer is known.
func Applied() Match { return Request.Applied }
