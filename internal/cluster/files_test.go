//go:build unix

package cluster

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
)

// pipe is what a shell makes of <(...). It gives text once, or without end.
func pipe(t *testing.T, text string, endless bool) string {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	go func() {
		defer writer.Close()
		for _, err := writer.WriteString(text); endless && err == nil; {
			_, err = writer.WriteString(text)
		}
	}()
	return fmt.Sprintf("/dev/fd/%d", reader.Fd())
}

func TestAKubeconfigOverALimitIsRefused(t *testing.T) {
	dir := isolate(t)
	large := file(t, filepath.Join(dir, ".kube", "config"), config("a")+strings.Repeat(" ", maxKubeconfig))
	dense := config("a") + "a: [" + strings.Repeat("0,", 1<<20) + "]"
	aliases := config("a") + "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 100) + "]"
	for name, c := range map[string]struct{ input, variable, says string }{
		"the input":     {input: large, says: "is larger than 16 MiB"},
		"KUBECONFIG":    {variable: file(t, filepath.Join(dir, "a"), config("a")) + ":" + large, says: large + " is larger than 16 MiB"},
		"the home file": {says: "is larger than 16 MiB"},
		"without end":   {input: pipe(t, strings.Repeat("\n", 1<<16), true), says: "is larger than 16 MiB"},
		"many values":   {input: file(t, filepath.Join(dir, "dense"), dense), says: "too many values"},
		"aliases":       {input: aliases, says: "aliases repeat too much text"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBECONFIG", c.variable)
			_, err := connectTo(t, Access{Kubeconfig: c.input}, &console{})
			require.ErrorContains(t, err, c.says)
			assert.ErrorContains(t, err, "--minify")
			assert.NotContains(t, err.Error(), secret)
		})
	}
}

func TestAFileThatAKubeconfigNamesHasALimit(t *testing.T) {
	large := file(t, filepath.Join(isolate(t), "large"), strings.Repeat("x", maxCredential+1))
	const user = "token: " + secret
	for field, edit := range map[string][2]string{
		"certificate-authority":     {"server:", "certificate-authority: PATH, server:"},
		"client-certificate":        {user, "client-certificate: PATH"},
		"client-key":                {user, "client-key: PATH"},
		"tokenFile":                 {user, "tokenFile: PATH"},
		"idp-certificate-authority": {user, "auth-provider: {name: oidc, config: {idp-certificate-authority: PATH}}"},
	} {
		for _, path := range []string{large, pipe(t, strings.Repeat("x", 1<<16), true)} {
			kubeconfig := strings.Replace(config("a"), edit[0], strings.Replace(edit[1], "PATH", path, 1), 1)
			_, err := connectTo(t, Access{Kubeconfig: kubeconfig}, &console{})
			assert.ErrorContains(t, err, field+" "+path+" is larger than 1 MiB")
		}
	}
}

func TestAPipeIsReadOnceAndAFileAsItRotates(t *testing.T) {
	token := file(t, filepath.Join(isolate(t), "token"), secret)
	for path, reread := range map[string]string{token: token, pipe(t, secret+"\n", false): ""} {
		kubeconfig := pipe(t, strings.Replace(config("a"), "token: "+secret, "tokenFile: "+path, 1), false)
		found, err := findKubeconfig(Access{Kubeconfig: kubeconfig}, &console{})
		require.NoError(t, err)
		got, err := sourceOf(found, Access{})
		require.NoError(t, err)
		assert.Equal(t, secret, got.config.BearerToken)
		assert.Equal(t, reread, got.config.BearerTokenFile)
	}
}

func TestFilesAreMergedAsByKubectl(t *testing.T) {
	dir := isolate(t)
	var many strings.Builder
	for n := range 1000 {
		fmt.Fprintf(&many, "- name: eu-west-%d\n  user:\n    client-key-data: %s\n", n, strings.Repeat("AAAA", 1000))
	}
	paths := []string{
		file(t, filepath.Join(dir, "empty"), ""), "",
		file(t, filepath.Join(dir, "one", "a"), strings.NewReplacer("current-context: a", "", "token:", "tokenFile:", "server:", "certificate-authority: ca, server:").Replace(config("a"))),
		file(t, filepath.Join(dir, "two", "b"), config("b")),
		file(t, filepath.Join(dir, "two", "a"), config("a")),
		file(t, filepath.Join(dir, "many"), "users:\n"+many.String()),
	}
	want, err := (&clientcmd.ClientConfigLoadingRules{Precedence: paths}).Load()
	require.NoError(t, err)
	got, err := readFiles(paths...)
	require.NoError(t, err)
	assert.Equal(t, want, got.Config)
}

func TestAnAnswerOverTheLimitFailsForGoodButAWatchGoesOn(t *testing.T) {
	const limit = 1 << 20
	event := `{"type": "ADDED", "object": {"a": "` + strings.Repeat("x", limit/2) + `"}}`
	get := func(query, body string) io.ReadCloser {
		server := roundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
		})
		response, err := withSizeLimit(limit)(server).RoundTrip(httptest.NewRequest(http.MethodGet, "/pods"+query, nil))
		require.NoError(t, err)
		return response.Body
	}
	_, err := io.ReadAll(get("", strings.Repeat("x", limit)))
	require.NoError(t, err)
	_, err = io.ReadAll(get("", strings.Repeat("x", limit+1)))
	assert.ErrorContains(t, (&Cluster{}).Explain(err), "answer is larger than 1 MiB; check that")
	assert.True(t, Lasting(err))

	watch := newEvents(get("?watch=true", strings.Repeat(event, 5)+`{"type": "`+strings.Repeat("x", 3*limit)), limit)
	for range 5 {
		_, _, err = watch.Decode()
		require.NoError(t, err)
	}
	_, _, err = watch.Decode()
	assert.True(t, errors.Is(err, tooLargeError(limit)), err)
}

func TestAnOIDCAnswerHasALimit(t *testing.T) {
	isolate(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, err := io.WriteString(w, `{"value": "`); err == nil; {
			_, err = io.WriteString(w, strings.Repeat("x", 1<<16))
		}
	}))
	defer server.Close()
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", server.URL)
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", secret)
	_, err := connectTo(t, Access{OIDCAudience: "prod"}, &console{})
	assert.ErrorContains(t, err, "not JSON of at most 64 kB")
}
