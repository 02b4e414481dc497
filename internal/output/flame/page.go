package flame

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"regexp"
	"strings"
)

//go:embed page/*.html page/*.css page/*.js
var sources embed.FS

// page returns the page without its data.
func page() string {
	style := source("page.css")
	script := bundle("main.js", map[string]bool{})
	return strings.NewReplacer(
		"{{style}}", style, "{{style hash}}", policyHash(style),
		"{{script}}", script, "{{script hash}}", policyHash(script),
	).Replace(source("page.html"))
}

// source returns a file of page/ as a browser will read it.
func source(name string) string {
	b, err := sources.ReadFile("page/" + name)
	if err != nil {
		panic(err) // the names are our own
	}
	return strings.ReplaceAll(string(b), "\r\n", "\n") // as a checkout on Windows may have
}

// bundle joins a module to those that it imports and that are not yet done, each after its own imports.
// They then share one scope, so no two may declare the same name, and an import cannot rename.
func bundle(name string, done map[string]bool) string {
	if done[name] {
		return ""
	}
	done[name] = true
	imports := regexp.MustCompile(`^import \{.*\} from '\./(.*)';`)
	var script strings.Builder
	for line := range strings.Lines(source(name)) {
		if match := imports.FindStringSubmatch(line); match != nil {
			script.WriteString(bundle(match[1], done))
		} else {
			script.WriteString(strings.TrimPrefix(line, "export "))
		}
	}
	return script.String()
}

// policyHash returns the hash by which the page's Content-Security-Policy allows a script or a style.
func policyHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
