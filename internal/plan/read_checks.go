package plan

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	defaultEvery = 30 * time.Second
	minEvery     = 100 * time.Millisecond
	maxChecks    = 32
)

// checkKinds reads each kind of check, by the name of its field.
var checkKinds = []struct {
	name string
	read func(*Check, field, scope)
}{
	{"prometheus", readPrometheus},
	{"http", readHTTP},
}

func readChecks(f field, in scope) []Check {
	checks := each(f, maxChecks, func(f field) Check { return readCheck(f, in) })
	distinct(f, checks, func(c Check) string { return c.Name })
	return checks
}

func readCheck(f field, in scope) Check {
	var kinds []string
	for _, kind := range checkKinds {
		kinds = append(kinds, kind.name)
	}
	o := f.object(append([]string{"name", "every", "tolerate"}, kinds...)...)
	check := Check{Name: readLabel(o.at("name").need("name the check, such as errors")), Tolerate: o.at("tolerate").count()}
	if check.Every.Duration = o.at("every").duration(defaultEvery); check.Every.Duration < minEvery {
		o.at("every").fault("is too short", fmt.Sprintf("give at least %s", minEvery))
	}
	given := 0
	for _, kind := range checkKinds {
		if o.at(kind.name).given() {
			given++
			kind.read(&check, o.at(kind.name), in)
		}
	}
	if given != 1 {
		f.fault(fmt.Sprintf("has %d kinds of check", given), "give exactly one of "+strings.Join(kinds, ", "))
	}
	return check
}

func readPrometheus(check *Check, f field, in scope) {
	o := f.object("url", "query", "min", "max", "headers")
	p := &PrometheusCheck{
		URL:     readURL(o.at("url"), in),
		Query:   in.read(o.at("query").need("give a PromQL query")),
		Min:     o.at("min").number(),
		Max:     o.at("max").number(),
		Headers: readHeaders(o.at("headers"), in),
	}
	if !o.at("min").given() && !o.at("max").given() {
		f.fault("has no bound, so any value would pass", "give min, max or both")
	} else if p.Min != nil && p.Max != nil && *p.Min > *p.Max {
		o.at("min").fault("is above max, so no value would pass", "lower min, or raise max")
	}
	check.Prometheus = p
}

func readHTTP(check *Check, f field, in scope) {
	o := f.object("url", "headers")
	check.HTTP = &HTTPCheck{URL: readURL(o.at("url"), in), Headers: readHeaders(o.at("headers"), in)}
}

// readURL never quotes the URL: it may hold a password.
func readURL(f field, in scope) string {
	text := strings.TrimSpace(in.read(f.need("give an http or https URL")))
	var sample strings.Builder
	for i, piece := range Pieces(text) {
		if _, secret := piece.Env(); secret && i == 0 {
			return text // the variable brings the scheme and the host, so it is judged when the job starts
		}
		if sample.WriteString(piece.Text); piece.Name != "" {
			sample.WriteString("0")
		}
	}
	u, err := url.Parse(sample.String())
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		f.fault("is not an http or https URL", "write one such as https://example.com/path")
	} else if password, _ := u.User.Password(); password != "" && !hasSecret(text) {
		f.warn("its password shows in the plan output; write ${env.NAME} in its place")
	}
	return text
}

func readHeaders(f field, in scope) (headers map[string]string) {
	entries := f.entries()
	distinct(f, entries, func(e entry) string { return strings.ToLower(e.key) })
	for _, e := range entries {
		value := strings.TrimSpace(in.read(e.need("give the header a value")))
		switch {
		case !headerName().MatchString(e.key):
			e.fault("is not a valid header name", "use letters, digits and -, with no space or colon")
		case strings.ContainsFunc(value, unicode.IsControl):
			e.fault("is not one line", "remove its line breaks")
		case strings.EqualFold(e.key, "Authorization") && !hasSecret(value):
			e.warn("its value shows in the plan output; write ${env.NAME} in place of the secret")
		}
		if headers == nil {
			headers = map[string]string{}
		}
		headers[e.key] = value
	}
	return headers
}

func hasSecret(text string) bool {
	return slices.ContainsFunc(Pieces(text), func(p Piece) bool { _, secret := p.Env(); return secret })
}
