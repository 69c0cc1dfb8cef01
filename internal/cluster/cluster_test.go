package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// What needs a server's answer is tested against a real one, in test/credentials. Connect itself sends nothing.

const secret = "s3cr3t-s3cr3t"

type console struct{ lines, masked []string }

func (c *console) Info(message string) { c.lines = append(c.lines, message) }
func (c *console) Warn(message string) { c.lines = append(c.lines, message) }
func (c *console) Mask(secret string)  { c.masked = append(c.masked, secret) }

func config(name string) string {
	return strings.ReplaceAll(`apiVersion: v1
kind: Config
current-context: NAME
clusters: [{name: NAME, cluster: {server: "https://NAME.invalid"}}]
users: [{name: NAME, user: {token: `+secret+`}}]
contexts: [{name: NAME, context: {cluster: NAME, user: NAME, namespace: NAME-ns}}]
`, "NAME", name)
}

func file(t testing.TB, path, content string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// isolate leaves the test a home with a kubeconfig of its own, which is the wrong one to fall back to.
func isolate(t *testing.T) (dir string) {
	dir = t.TempDir()
	t.Setenv("HOME", dir)
	for _, name := range []string{"KUBECONFIG", "KUBERNETES_SERVICE_HOST", "ACTIONS_ID_TOKEN_REQUEST_URL"} {
		t.Setenv(name, "")
	}
	file(t, filepath.Join(dir, ".kube", "config"), config("home"))
	return dir
}

func TestWhichSourceIsChosen(t *testing.T) {
	dir := isolate(t)
	a, b := file(t, filepath.Join(dir, "a"), config("a")), file(t, filepath.Join(dir, "b"), config("b"))
	list := strings.Join([]string{filepath.Join(dir, "missing"), a, b}, string(os.PathListSeparator))
	packed := base64.StdEncoding.EncodeToString([]byte(config("c")))
	for name, c := range map[string]struct {
		access   Access
		variable string
		want     string
	}{
		"the home file":          {want: "home"},
		"the variable's first":   {variable: list, want: "a"},
		"a context of the list":  {access: Access{Context: "b"}, variable: list, want: "b"},
		"a path":                 {access: Access{Kubeconfig: b}, variable: a, want: "b"},
		"YAML":                   {access: Access{Kubeconfig: config("c")}, variable: a, want: "c"},
		"YAML from Windows":      {access: Access{Kubeconfig: "\ufeff" + strings.ReplaceAll(config("c"), "\n", "\r\n")}, want: "c"},
		"base64":                 {access: Access{Kubeconfig: packed}, want: "c"},
		"unpadded base64":        {access: Access{Kubeconfig: base64.RawStdEncoding.EncodeToString([]byte(config("c") + "#"))}, want: "c"},
		"base64 from PowerShell": {access: Access{Kubeconfig: base64.StdEncoding.EncodeToString([]byte("\xff\xfe" + strings.Join(strings.Split(config("c"), ""), "\x00") + "\x00"))}, want: "c"},
		"wrapped base64":         {access: Access{Kubeconfig: packed[:76] + "\r\n" + packed[76:] + "\n"}, want: "c"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBECONFIG", c.variable)
			var log console
			got, err := connectTo(t, c.access, &log)
			require.NoError(t, err)
			assert.Equal(t, "https://"+c.want+".invalid", got.Server)
			assert.Equal(t, c.want+"-ns", got.Namespace)
			assert.Contains(t, log.lines[0], got.Server)
			assert.NotContains(t, log.lines[0], secret)
			assert.Contains(t, log.masked, secret)
		})
	}
}

func TestABadSourceNeverFallsBackOrShowsItsSecret(t *testing.T) {
	dir := isolate(t)
	edited := func(old, replacement string) Access {
		return Access{Kubeconfig: strings.Replace(config("a"), old, replacement, 1)}
	}
	user := "{token: " + secret + "}"
	for says, c := range map[string]struct {
		access   Access
		variable string
	}{
		"KUBECONFIG names /no/such, which does not exist":          {variable: "/no/such"},
		"names ./prod.yaml, which does not exist":                  {access: Access{Kubeconfig: "./prod.yaml"}},
		"names no file that exists":                                {access: Access{Kubeconfig: secret}},
		"names /no/such, which does not exist; check":              {access: Access{Kubeconfig: "/no/such"}},
		"as YAML or base64 it cannot be read: yaml: line":          {access: Access{Kubeconfig: base64.StdEncoding.EncodeToString([]byte(config("a") + "a: ["))}},
		"names no file that exists; check":                         {access: Access{Kubeconfig: "kubeconfig"}},
		"KUBECONFIG names no file":                                 {variable: config("a")},
		"has no context;":                                          {variable: file(t, filepath.Join(dir, "empty"), "")},
		"is a directory":                                           {access: Access{Kubeconfig: dir}},
		`no context "prod"; set the context input to one of: home`: {access: Access{Context: "prod"}},
		"no current-context":                                       {access: edited("current-context: a", "")},
		`no cluster "z"`:                                           {access: edited("{cluster: a,", "{cluster: z,")},
		`no user "z"`:                                              {access: edited("user: a,", "user: z,")},
		`duplicate name "a"`:                                       {access: edited(user+"}", user+"}, {name: a, user: {}}")},
		"cannot be read":                                           {access: edited(secret, "*"+secret)},
		"with its line breaks":                                     {access: Access{Kubeconfig: strings.ReplaceAll(config("a"), "\n", " ")}},
		"--flatten":                                                {access: edited(user, "{client-certificate: /no/crt, client-key: /no/key}")},
		`running "no-such-helper"`:                                 {access: edited(user, "{exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: no-such-helper}}")},
		`auth-provider "gcp"`:                                      {access: edited(user, "{auth-provider: {name: gcp}}")},
		"id-token: write":                                          {access: Access{OIDCAudience: "prod"}},
		"unencrypted":                                              {access: Access{Kubeconfig: edited("https://", "http://me:"+secret+"@").Kubeconfig, Token: secret}},
	} {
		t.Run(says, func(t *testing.T) {
			t.Setenv("KUBECONFIG", c.variable)
			_, err := connectTo(t, c.access, &console{})
			require.ErrorContains(t, err, says)
			assert.NotContains(t, err.Error(), secret)
		})
	}
}

func TestBase64IsMaskedEvenIfBrokenButAMistypedPathIsNot(t *testing.T) {
	for input, masked := range map[string]bool{
		base64.StdEncoding.EncodeToString([]byte(config("a"))):          true,
		base64.StdEncoding.EncodeToString([]byte(config("a") + "a: [")): true,
		"/no/such/kubeconfig": false,
		"kubeconfig":          false,
	} {
		var log console
		_, _ = readInput(input, &log)
		assert.Equal(t, masked, slices.Contains(log.masked, input), input)
	}
}

func TestConnectionsSideBySideKeepTheirOwnCredentials(t *testing.T) {
	isolate(t)
	// The server names the resource after the token that it was sent.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"resources": [{"kind": "Pod", "namespaced": true, "name": %q}]}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	const oidc = "{auth-provider: {name: oidc, config: {idp-issuer-url: 'https://issuer.invalid', client-id: a, id-token: TOKEN}}}"
	var group sync.WaitGroup
	for n, user := range []string{"{token: TOKEN}", "{token: TOKEN}", oidc, oidc} {
		token := jwt(n, int(time.Now().Add(time.Hour).Unix()))
		kubeconfig := strings.NewReplacer(
			`"https://a.invalid"`, server.URL+", insecure-skip-tls-verify: true",
			"{token: "+secret+"}", strings.Replace(user, "TOKEN", token, 1),
		).Replace(config("a"))
		group.Go(func() {
			c, err := connectTo(t, Access{Kubeconfig: kubeconfig}, &console{})
			if assert.NoError(t, err) {
				resource, err := c.Resolve(t.Context(), "v1", "Pod")
				assert.NoError(t, err)
				assert.Equal(t, "Bearer "+token, resource.Resource, user)
			}
		})
	}
	group.Wait()
}

func TestExplain(t *testing.T) {
	c := &Cluster{Namespace: "shop", Server: "https://a.invalid", identity: fixedToken("kube-token", jwt(0, 60))}
	pods := schema.GroupResource{Resource: "pods"}
	for says, cause := range map[string]error{
		"kube-token expired at 1970-01-01T00:01:00Z": apierrors.NewUnauthorized("Unauthorized"),
		"batch-release role":                         apierrors.NewForbidden(pods, "", errors.New(`User "ci" cannot list resource "pods"`)),
		"does not resolve":                           &url.Error{Err: &net.OpError{Err: &net.DNSError{Name: "a.invalid"}}},
		"authorized networks":                        &url.Error{Err: idleTimeoutError{time.Second}},
	} {
		err := c.Explain(fmt.Errorf("reading: %w", cause))
		assert.ErrorContains(t, err, says)
		assert.ErrorIs(t, err, cause)
		assert.Equal(t, err, c.Explain(err), "a remedy is added once")
	}
	for _, other := range []error{nil, context.Canceled, apierrors.NewForbidden(pods, "a", errors.New("exceeded quota"))} {
		assert.Equal(t, other, c.Explain(other))
	}
}

func jwt(issued, expires int) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"iat":%d,"exp":%d}`, issued, expires)) + ".c2ln"
}

func TestATokenIsRenewedHalfWayAndOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetched int
		var outage error
		tokens := &tokenCache{fetch: func(context.Context) (string, error) {
			fetched++
			return jwt(fetched, fetched+300), outage // by an issuer whose clock is decades off
		}}
		after := func(seconds int) string {
			time.Sleep(time.Duration(seconds) * time.Second)
			token, err := tokens.get(t.Context())
			if err != nil {
				return err.Error()
			}
			return token
		}
		assert.Equal(t, jwt(1, 301), after(0))
		assert.Equal(t, jwt(1, 301), after(149))
		assert.Equal(t, jwt(2, 302), after(1))
		outage = errors.New("503")
		assert.Equal(t, jwt(2, 302), after(299))
		assert.Contains(t, after(1), "GitHub gave no OIDC token: 503")
	})
}

func TestTheIdleTimeoutEndsARequestButNotAWatch(t *testing.T) {
	// The server answers after `before`, and ends its body `after` later.
	get := func(t *testing.T, query string, before, after time.Duration) (err error) {
		synctest.Test(t, func(t *testing.T) {
			server := roundTripper(func(request *http.Request) (*http.Response, error) {
				pause := func(length time.Duration) error {
					select {
					case <-time.After(length):
						return nil
					case <-request.Context().Done():
						return request.Context().Err()
					}
				}
				if err := pause(before); err != nil {
					return nil, err
				}
				body, writer := io.Pipe()
				go func() { writer.CloseWithError(pause(after)) }()
				return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
			})
			var response *http.Response
			if response, err = withIdleTimeout(idleTimeout)(server).RoundTrip(httptest.NewRequest(http.MethodGet, "/pods"+query, nil)); err == nil {
				defer response.Body.Close()
				_, err = io.ReadAll(response.Body)
			}
		})
		return err
	}
	assert.NoError(t, get(t, "", 30*time.Second, 30*time.Second))
	assert.NoError(t, get(t, "?watch=true", 0, time.Hour))
	for _, err := range []error{get(t, "", time.Hour, 0), get(t, "", 0, time.Hour), get(t, "?watch=true", time.Hour, 0)} {
		assert.Equal(t, idleTimeoutError{idleTimeout}, err)
	}
}

func FuzzKubeconfigInput(f *testing.F) {
	f.Add(config("a"))
	f.Add(base64.StdEncoding.EncodeToString([]byte(config("a"))))
	f.Fuzz(func(t *testing.T, input string) {
		if (Access{Kubeconfig: input}).KubeconfigPath() != "" {
			t.Skip("it names a file of this machine")
		}
		if _, err := readInput(input, &console{}); err != nil && strings.Contains(input, "token: "+secret) && strings.Count(input, secret) == 1 {
			require.NotContains(t, err.Error(), secret)
		}
	})
}

func connectTo(t *testing.T, access Access, log Console) (*Cluster, error) {
	return NewConnector(access, "test", log).Connect(t.Context(), access.Context)
}
