package cluster

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

const remedyMissingFile = "check the path, or give the file's content in base64 as the kubeconfig input " +
	"(a container action sees only the workspace and RUNNER_TEMP)"

type kubeconfig struct {
	*api.Config
	origin string
	files  clientcmd.ConfigAccess // nil for one given inline
}

// KubeconfigPath is the kubeconfig input where it names a file. Otherwise it is empty, because the input is a secret.
func (a Access) KubeconfigPath() string {
	if _, err := os.Stat(a.Kubeconfig); err != nil {
		return ""
	}
	return a.Kubeconfig
}

func readInput(input string, console Console) (kubeconfig, error) {
	if path := (Access{Kubeconfig: input}).KubeconfigPath(); path != "" {
		return readFiles(path)
	}
	data, packed := []byte(input), strings.Join(strings.Fields(input), "")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(packed, "="))
	switch {
	case err == nil && bytes.Contains(bytes.ReplaceAll(decoded, []byte{0}, nil), []byte("clusters")): // PowerShell encodes UTF-16
		console.Mask(packed)
		data = decoded
	case !strings.Contains(input, "clusters") || !strings.ContainsAny(input, "\n{ "):
		return kubeconfig{}, fmt.Errorf("the kubeconfig input is not a kubeconfig in YAML or base64, and names %s; %s", missingFile(input), remedyMissingFile)
	}
	config, err := clientcmd.Load(data)
	if err != nil {
		return kubeconfig{}, unreadable("the kubeconfig input", err)
	}
	return kubeconfig{Config: config, origin: "the kubeconfig input"}, nil
}

func readFiles(paths ...string) (kubeconfig, error) {
	origin := "kubeconfig " + strings.Join(paths, ", ")
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: paths}
	config, err := rules.Load()
	if err != nil {
		return kubeconfig{}, unreadable(origin, err)
	}
	return kubeconfig{config, origin, rules}, nil
}

// harmless is the parts of a loader's error that cannot quote the file. The rest can: a duplicate name prints every user's token.
var harmless = regexp.MustCompile(`yaml: (line \d+: |invalid \w+ UTF|control char)[\w ':,<>%-]*|illegal base64 data|duplicate name "[^"]*"|` +
	`cannot unmarshal \w+ into Go struct field [\w.-]+|no kind "\w+" is registered for version "[\w./]*"|permission denied|is a directory`)

func unreadable(origin string, err error) error {
	cause := cmp.Or(harmless.FindString(err.Error()), "it is not a kubeconfig")
	return fmt.Errorf("%s cannot be read: %s; give a file that `kubectl config view` takes, whole and with its line breaks", origin, cause)
}

var pathLike = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\w ./\\:;~$@(){}-]{1,200}$`)
})

// missingFile quotes text only where it looks like a path: it may be a secret that was given in the wrong place.
func missingFile(text string) string {
	if pathLike().MatchString(text) && !strings.Contains(text, ": ") && strings.ContainsAny(text, `./\`) {
		return text + ", which does not exist"
	}
	return "no file that exists"
}
