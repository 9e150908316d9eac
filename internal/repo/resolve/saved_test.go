package resolve

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

const (
	cleanYAML = `name: cart
service:
  image: registry.example.com/cart:1
  port: 8080
  labels: {team: shop}
  annotations: {team: shop}
  env:
    - name: GREETING
      value: |
        hyvää päivää 🦆
        ---
        bye
`
	cleanJSON = `{
  "name": "cart",
  "service": {
    "image": "registry.example.com/cart:1",
    "port": 8080,
    "labels": {"team": "shop"},
    "annotations": {"team": "shop"},
    "env": [{"name": "GREETING", "value": "hyvää päivää 🦆\n---\nbye\n"}]
  }
}
`
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThemHaveOneDigest(t *testing.T) {
	forms := map[string]string{
		"cart.YML":          cleanYAML,
		"cart.JSON":         cleanJSON,
		"kärry ja muut.yml": cleanYAML,
		"json-as.yaml":      cleanJSON,
		"schema.json":       strings.Replace(cleanJSON, "{", `{"$schema": "../schema.json",`, 1),
		"tabs.json":         strings.ReplaceAll(cleanJSON, "  ", "\t"),
		"escaped.json":      strings.NewReplacer("ä", `\u00e4`, "🦆", `\ud83e\udd86`, "/", `\/`).Replace(cleanJSON),
		"float.json":        strings.Replace(cleanJSON, "8080", "8080.0", 1),
		"nulls.json":        strings.Replace(cleanJSON, `"port"`, `"runtime": null, "resources": null, "port"`, 1),
		"unended.json":      strings.TrimSpace(cleanJSON),
		"comments.yaml":     "# the cart\n" + strings.Replace(cleanYAML, "8080", "8080 # not 9000", 1),
		"markers.yaml":      "---\n" + cleanYAML + "...\n",
		"empty-docs.yaml":   "---\n# nothing\n---\n" + cleanYAML + "---\n",
		"directive.yaml":    "%YAML 1.2\n---\n" + cleanYAML,
		"anchor.yaml":       strings.NewReplacer("labels:", "labels: &team", "annotations: {team: shop}", "annotations: *team").Replace(cleanYAML),
		"merge.yaml":        strings.Replace(cleanYAML, "port: 8080", "<<: [{port: 8080, image: loses}, {port: 1}]", 1),
		"tag.yaml":          strings.Replace(cleanYAML, "port: 8080", "port: !!int 8080", 1),
	}
	for extension, clean := range map[string]string{".yaml": cleanYAML, ".json": cleanJSON} {
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		forms["crlf"+extension] = crlf
		forms["cr"+extension] = strings.ReplaceAll(clean, "\n", "\r")
		forms["bom"+extension] = "\ufeff" + clean
		forms["utf-16le"+extension] = inUTF16("\ufeff"+crlf, binary.LittleEndian)
		forms["utf-16be"+extension] = inUTF16("\ufeff"+clean, binary.BigEndian)
	}
	want := only(t, resolveTree(t, tree{cartFile: cleanYAML}))
	if got := want.Service.Env[0].Value; got != "hyvää päivää 🦆\n---\nbye\n" {
		t.Fatalf("the clean file reads as %q", got)
	}
	for name, content := range forms {
		t.Run(name, func(t *testing.T) {
			if got := only(t, resolveTree(t, tree{"projects/shop/" + name: content})); got.Digest != want.Digest {
				t.Errorf("reads as %+v", got.Service)
			}
		})
	}
}

func TestNoDocumentIsDropped(t *testing.T) {
	const file = "---\nname: a\nservice: &common\n  image: a:1\n---\n---\nname: b\nservice: *common\n...\n---\nname: c\nservice: {image: c:1}"
	r := New(DefaultEnvironment)
	if got := summary(apply(t, r, tree{cartFile: file})); got != "shop/a shop/b shop/c" {
		t.Fatalf("got %s", got)
	}
	if got, _ := r.Explain(r.Declared()[1]); got.Declaration != (Declaration{File: cartFile, Document: 2, Line: 7}) {
		t.Errorf("b is declared at %+v", got.Declaration)
	}
}

func TestTextWithoutQuotesIsKeptAsTyped(t *testing.T) {
	for _, text := range []string{"1.10", "0362525", "NO", "on", "2024-01-01", "True", "0x1F", "1e3", "1_000", "12:30", ".5", "+1", ".inf", "12345678901234567890123"} {
		if got := only(t, resolveTree(t, withService("env:\n- name: A\n  value: "+text))).Service.Env[0].Value; got != text {
			t.Errorf("YAML %s reads as %q", text, got)
		}
	}
	for _, text := range []string{"1.10", "true", "1E3", "-0", "12345678901234567890123"} {
		file := `{"name": "cart", "service": {"image": "a:1", "annotations": {"a": ` + text + `}}}`
		if got := only(t, resolveTree(t, tree{"projects/shop/a.json": file})).Service.Annotations["a"]; got != text {
			t.Errorf("JSON %s reads as %q", text, got)
		}
	}
}

func TestWhatIsNotTheFormatNamesTheCause(t *testing.T) {
	inJSON := func(old, replacement string) string { return strings.Replace(cleanJSON, old, replacement, 1) }
	inYAML := func(old, replacement string) string { return strings.Replace(cleanYAML, old, replacement, 1) }
	for name, c := range map[string]struct{ content, want string }{
		"comment.json":    {inJSON(`8080,`, `8080, // http`), "5:19: JSON has no comments"},
		"comma.json":      {inJSON(`"shop"}`, `"shop",}`), "6:30: JSON allows no trailing comma"},
		"no-comma.json":   {inJSON(`8080,`, `8080`), "6:5: a comma or a closing bracket is missing"},
		"single.json":     {inJSON(`"cart"`, `'cart'`), "2:11: JSON needs straight double quotes"},
		"curly.json":      {inJSON(`"cart"`, `“cart”`), "2:11: JSON needs straight double quotes"},
		"bare-key.json":   {inJSON(`"name"`, `name`), "2:3: …write it in double quotes"},
		"python.json":     {inJSON(`8080`, `None`), "5:13: this is not a JSON value"},
		"zero.json":       {inJSON(`8080`, `080`), "5:14: …no leading zero"},
		"escape.json":     {inJSON(`shop`, `C:\shop`), `6:28: …write a backslash as \\`},
		"surrogate.json":  {inJSON(`🦆`, `\ud83e`), "8:43: …half of a surrogate pair"},
		"short.json":      {strings.TrimSuffix(cleanJSON, "}\n"), "9:4: the JSON ends early"},
		"two.json":        {cleanJSON + cleanJSON, "11:1: a JSON file holds one value"},
		"list.json":       {"[" + cleanJSON + "]", "1:1: a descriptor is a map, and this is a list"},
		"twice.json":      {inJSON(`"port"`, "\"port\": 1,\n\"port\""), `6:1: the key "port" is on line 5 and again on line 6`},
		"yaml.json":       {cleanYAML, "1:2: …name a YAML file .yaml"},
		"null.json":       {"null", "1:1: the file is empty"},
		"latin-1.json":    {inJSON("ä", "\xe4"), "8:47: …save the file as UTF-8"},
		"odd-utf-16.json": {inUTF16("\ufeff"+cleanJSON, binary.LittleEndian) + "x", "11:1: …save the file as UTF-8"},
		"no-mark-le.json": {inUTF16(cleanJSON, binary.LittleEndian), "1:1: this looks like UTF-16 with no byte order mark"},
		"no-mark-be.yaml": {inUTF16(cleanYAML, binary.BigEndian), "1:1: this looks like UTF-16 with no byte order mark"},
		"nul.yaml":        {cleanYAML + "\x00", "13:1: the control character U+0000"},
		"separator.yaml":  {inYAML("bye", "b\u2028ye"), "12:10: …invisible character"},
		"empty.yaml":      {"", "1:1: the file is empty"},
		"comments.yaml":   {"# name: cart\n", "1:1: the file is empty"},
		"conflict.yaml":   {inYAML("  port", "<<<<<<< HEAD\n  port"), "4:1: this is a merge conflict marker"},
		"conflict.json":   {inJSON(`    "port"`, "=======\n\"port\""), "5:1: this is a merge conflict marker"},
		"lfs.yaml":        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "1:1: this is a Git LFS pointer"},
		"fence.yaml":      {"```yaml\n" + cleanYAML + "```\n", "1:1: this is a Markdown code fence"},
		"no-break.yaml":   {inYAML(" cart", "\u00a0cart"), "1:6: a no-break space follows the colon"},
		"tab.yaml":        {inYAML("  port", "\tport"), "4:1: …replace the tab"},
		"outdent.yaml":    {inYAML("  annotations", " annotations"), "6:2: …check its indentation"},
		"indent.yaml":     {inYAML("  port", "   port"), "4:4: …check the indentation"},
		"quote.yaml":      {inYAML("8080", `"8080`), "4:3: a quote is not closed"},
		"alias.yaml":      {inYAML("8080", "*port"), "4:3: this alias has no anchor"},
		"own-alias.yaml":  {inYAML("{team: shop}", "&a {team: *a}"), "5:21: this alias is inside"},
		"tag.yaml":        {inYAML("8080", "!Ref port"), "4:9: YAML tags are not supported"},
		"template.yaml":   {inYAML("8080", "{{ .Values.port }}"), "4:10: …fill in any {{ template }}"},
		"merge.yaml":      {inYAML("port:", "<<:"), "4:7: a merge key takes a map"},
		"deep.yaml":       {strings.Repeat("[", 100) + strings.Repeat("]", 100), "1:33: values are nested more than 32 deep"},
		"deep.json":       {strings.Repeat("[", 100) + strings.Repeat("]", 100), "1:33: values are nested more than 32 deep"},
		"deeper.yaml":     {strings.Repeat("[", 1<<20), "values are nested more than 32 deep"},
		"deeper.json":     {strings.Repeat("[", 1<<20), "values are nested more than 32 deep"},
	} {
		t.Run(name, func(t *testing.T) {
			wantProblems(t, problemsIn(resolveTree(t, tree{"projects/shop/" + name: c.content})), name+":…"+c.want)
		})
	}
}

func TestTwoDescriptorsWithoutASeparatorDeclareNeither(t *testing.T) {
	resolution := resolveTree(t, tree{cartFile: cartYAML + strings.ReplaceAll(cartYAML, "cart", "till")})
	if got := summary(resolution); got != cartFile+"[shop]" {
		t.Errorf("got %s", got)
	}
	wantProblems(t, problemsIn(resolution), ":4:1: …line 1 and again on line 4…put --- between", ":5:1: …line 2 and again on line 5")
}

func TestAliasesThatExplodeAreRefusedInBoundedMemory(t *testing.T) {
	for name, level := range map[string]string{"lists": "[*a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d]", "merges": "{<<: [*a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d]}"} {
		bomb := "a0: &a0 {x: y}\n"
		for i := 1; i < 14; i++ {
			bomb += fmt.Sprintf("a%[1]d: &a%[1]d "+level+"\n", i, i-1)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		problems := problemsIn(resolveTree(t, tree{cartFile: bomb}))
		runtime.ReadMemStats(&after)
		wantProblems(t, problems, "with its aliases written out, the file is over the limit")
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
			t.Errorf("%s: allocated %d bytes", name, used)
		}
	}
}

func TestAnOversizedFileIsNeverRead(t *testing.T) {
	huge := File{Path: "projects/shop/huge.json", Size: document.MaxSize + 1, Read: func() ([]byte, error) {
		t.Error("it was read")
		return nil, nil
	}}
	atLimit := tree{cartFile: cartYAML + strings.Repeat("\n", document.MaxSize-len(cartYAML))}
	resolution, err := New(DefaultEnvironment).Apply(append(atLimit.files(), huge))
	if got := summary(resolution); err != nil || got != "shop/cart projects/shop/huge.json[shop]" {
		t.Errorf("got %s, %v", got, err)
	}
	wantProblems(t, problemsIn(resolution), "huge.json:1:1: …over the limit of 1 MiB")
}

func TestAFloodOfProblemsIsCutShort(t *testing.T) {
	for _, flood := range []string{strings.Repeat("---\na\n", 5000), cartYAML + "  env: [" + strings.Repeat("a,", 5000) + "]"} {
		problems := problemsIn(resolveTree(t, tree{cartFile: flood}))
		if len(problems) != maxProblems+1 || !strings.Contains(problems[maxProblems], "more problems follow") {
			t.Errorf("%d problems, the last %q", len(problems), problems[len(problems)-1])
		}
	}
}
