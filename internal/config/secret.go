package config

import (
	"regexp"
	"slices"
	"strings"
)

// mostLines bounds the work of hiding a Secret that holds a long file in all that a job prints. The rest of it counts as one line.
const mostLines = 200

// SecretTexts are the forms in which others may quote a Secret's values: in base64, and line by line.
func (o Object) SecretTexts() []string { return o.secretTexts(mostLines) }

// secretTexts takes -1 for all lines.
func (o Object) secretTexts(lines int) (texts []string) {
	if o.Kind != Secret {
		return nil
	}
	for _, value := range o.Data {
		texts = append(texts, encode(value))
		for _, line := range strings.SplitN(value, "\n", lines) {
			texts = append(texts, strings.TrimSpace(line))
		}
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// A value shorter than shortestPart, such as 1 or on, is hidden only where it is not part of a longer word or number.
const shortestPart = 4

// Hide replaces the values of Secrets in a container's log.
func Hide(log string, secrets []Object) string {
	word := regexp.MustCompile(`[\pL\pN]+`) // here, because few jobs show a log
	var texts []string
	for _, secret := range secrets {
		texts = append(texts, secret.secretTexts(-1)...)
	}
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	for _, text := range texts {
		if found := word.FindString(text); len(text) >= shortestPart || found != "" && found != text {
			log = strings.ReplaceAll(log, text, "***")
		}
	}
	return word.ReplaceAllStringFunc(log, func(text string) string {
		if len(text) < shortestPart && slices.Contains(texts, text) {
			return "***"
		}
		return text
	})
}

// policyWords is where a webhook's or a policy's own message begins. That can quote any part of a value, in any form.
var policyWords = regexp.MustCompile(`(?s)(denied (the )?request).*`)

// Reason is what may be shown of the API server's complaint about the object.
func (o Object) Reason(complaint string) string {
	if o.Kind != Secret {
		return complaint
	}
	const hidden = "(the reason may quote a value, so it is not shown; kubectl create --dry-run=server shows it)"
	complaint = policyWords.ReplaceAllString(complaint, "$1 "+hidden)
	if slices.ContainsFunc(o.secretTexts(-1), func(text string) bool { return strings.Contains(complaint, text) }) {
		return hidden
	}
	return complaint
}
