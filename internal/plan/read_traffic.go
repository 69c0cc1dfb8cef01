package plan

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	defaultGrace = 5 * time.Second
	// maxConditions is Gateway API's limit on the headers of a match or a filter, and Kruise's on matches.
	maxConditions = 16
)

var headerName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,256}$")
})

func readTraffic(f field) *Traffic {
	if !f.given() {
		return nil
	}
	routers := []string{"httpRoute", "ingress", "virtualService", "custom"}
	o := f.object(append([]string{"service", "grace"}, routers...)...)
	t := &Traffic{
		Service:        readService(o.at("service")),
		HTTPRoute:      readObjectName(o.at("httpRoute")),
		Ingress:        readObjectName(o.at("ingress")),
		VirtualService: readObjectName(o.at("virtualService")),
		Custom:         readCustom(o.at("custom")),
	}
	t.Grace.Duration = o.at("grace").duration(defaultGrace)
	if named := slices.DeleteFunc(routers, func(name string) bool { return !o.at(name).given() }); len(named) > 1 {
		f.fault("names several routers: "+strings.Join(named, ", "), "keep one")
	}
	return t
}

func readService(f field) string {
	return f.need("name the Service that selects the workload's pods").valid("Service name", validation.IsDNS1123Label)
}

func readObjectName(f field) string {
	if f.given() {
		f.need("give the object's name")
	}
	return f.valid("object name", validation.IsDNS1123Subdomain)
}

func readCustom(f field) *CustomRouter {
	if !f.given() {
		return nil
	}
	o := f.object("apiVersion", "kind", "name", "patch")
	custom := &CustomRouter{
		APIVersion: o.at("apiVersion").need("give the router's apiVersion, such as traefik.io/v1alpha1").word(),
		Kind:       o.at("kind").need("give the router's kind, such as TraefikService").word(),
		Name:       readObjectName(o.at("name").need("give the object's name")),
	}
	if gv, err := schema.ParseGroupVersion(custom.APIVersion); err != nil || gv.Version == "" {
		o.at("apiVersion").fault("is not group/version", "write one such as traefik.io/v1alpha1")
	}
	patch := o.at("patch").need("give a JSON merge patch that sets the router's weights")
	custom.Patch, _ = patch.value.(map[string]any)
	if custom.Patch == nil {
		patch.mistyped("a mapping", "write the patch as YAML, not in quotes")
	} else if before := len(f.found.faults); !readPatch(patch) && len(f.found.faults) == before {
		patch.fault("has neither ${weight} nor ${stable-weight}, so every batch would route alike", "put one where the router takes its weight")
	}
	return custom
}

// readPatch checks a patch's placeholders, and reports whether one of them is a weight.
func readPatch(f field) (weighs bool) {
	inPatch := scope{preview: true}
	switch value := f.value.(type) {
	case map[string]any:
		for _, e := range f.entries() {
			inPatch.read(f.child(e.key, e.key))
			weighs = readPatch(e.field) || weighs
		}
	case []any:
		for _, item := range f.list(len(value)) {
			weighs = readPatch(item) || weighs
		}
	case string:
		return slices.ContainsFunc(Pieces(inPatch.read(f)), func(p Piece) bool { return p.Name == weight || p.Name == stableWeight })
	}
	return weighs
}

// readShare reads a percentage of requests.
func readShare(f field) *Size {
	if !f.given() {
		return nil
	}
	share := f.size()
	if !share.Percent {
		f.fault("is not a percentage", "write one such as 25%")
	}
	return &share
}

func readMatch(f field) Match {
	o := f.object("headers", "queryParams", "path")
	match := Match{
		Headers:     each(o.at("headers"), maxConditions, readValueMatch),
		QueryParams: each(o.at("queryParams"), maxConditions, readValueMatch),
	}
	if o.at("path").given() {
		path := o.at("path").object("type", "value")
		match.Path = &PathMatch{Type: path.at("type").choice(PathPrefix, Exact, RegularExpression), Value: "/"}
		if path.at("value").given() {
			match.Path.Value = readPattern(path.at("value"), match.Path.Type)
		}
		if match.Path.Type != RegularExpression && !strings.HasPrefix(match.Path.Value, "/") {
			path.at("value").fault("does not start with /", "write a path such as /api")
		}
	}
	if match.Headers == nil && match.QueryParams == nil && match.Path == nil {
		f.fault("has no condition, so every request would match", "give headers, queryParams or path")
	}
	// Gateway API heeds only the first condition on a name, which would let more requests through than were meant.
	distinct(o.at("headers"), match.Headers, func(m ValueMatch) string { return strings.ToLower(m.Name) })
	distinct(o.at("queryParams"), match.QueryParams, func(m ValueMatch) string { return m.Name })
	return match
}

func distinct[T any](f field, items []T, name func(T) string) {
	seen := map[string]bool{}
	for _, item := range items {
		if name(item) != "" && seen[name(item)] {
			f.fault(fmt.Sprintf("has the name %.80q twice", name(item)), "use each name once")
		}
		seen[name(item)] = true
	}
}

func readValueMatch(f field) ValueMatch {
	o := f.object("type", "name", "value")
	match := ValueMatch{Type: o.at("type").choice(Exact, RegularExpression), Name: readHeaderName(o.at("name"))}
	match.Value = readPattern(o.at("value"), match.Type)
	return match
}

// commonSyntax takes flags, lookarounds and Unicode classes out of a regular expression: routers differ on those.
var commonSyntax = strings.NewReplacer(`\\`, "x", `\(`, "x", "(?", "(?:", "(*", "(", `\p`, "p", `\P`, "P")

// readPattern reads what a request is compared with, and refuses a regular expression that no dialect takes.
func readPattern(f field, matchType string) string {
	pattern := readHeaderValue(f)
	if matchType != RegularExpression || f.faulty() {
		return pattern
	}
	_, err := syntax.Parse(commonSyntax.Replace(pattern), syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok && slices.Contains([]syntax.ErrorCode{syntax.ErrMissingParen,
		syntax.ErrUnexpectedParen, syntax.ErrMissingBracket, syntax.ErrMissingRepeatArgument, syntax.ErrTrailingBackslash}, bad.Code) {
		f.fault("is not a regular expression: "+bad.Code.String(), "mend it, or use type: Exact")
	}
	return pattern
}

func readHeaderName(f field) string {
	name := f.need("give a name").word()
	if !headerName().MatchString(name) {
		f.fault(fmt.Sprintf("%.80q is not a valid name", name), "use letters, digits and -, with no space or colon")
	}
	return name
}

func readHeaderValue(f field) string {
	value := f.need("give a value").text()
	if len(value) > 4096 || strings.ContainsFunc(value, unicode.IsControl) {
		f.fault("is not one line of at most 4096 bytes", "shorten it")
	}
	return value
}

func readModifier(f field) *HeaderModifier {
	o := f.object("set", "add", "remove")
	headers := func(f field) []Header {
		all := each(f, maxConditions, func(f field) Header {
			o := f.object("name", "value")
			return Header{Name: readHeaderName(o.at("name")), Value: readHeaderValue(o.at("value"))}
		})
		distinct(f, all, func(h Header) string { return strings.ToLower(h.Name) })
		return all
	}
	modifier := &HeaderModifier{Set: headers(o.at("set")), Add: headers(o.at("add")), Remove: each(o.at("remove"), maxConditions, readHeaderName)}
	distinct(o.at("remove"), modifier.Remove, strings.ToLower)
	if modifier.Set == nil && modifier.Add == nil && modifier.Remove == nil {
		return nil
	}
	return modifier
}
