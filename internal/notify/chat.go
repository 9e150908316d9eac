package notify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// object is part of a chat's message. These are only ever written, and a type for each would hide their shape.
type object map[string]any

// formats gives each kind's body, for encoding as JSON.
var formats = map[Kind]func(Notice) any{
	Slack:   slackMessage,
	Teams:   teamsMessage,
	Discord: discordMessage,
	Webhook: func(n Notice) any { return n },
}

const linkText = "Open in sorsa"

// A fact is one line of a message. Anyone who can push may have written its text, so each
// format puts that only where its chat reads no markup and no mention.
type fact struct{ label, text string }

func (n Notice) facts() []fact {
	facts := []fact{
		{"Commit", n.Subject},
		{"Author", n.Author},
		{"Services", phrase.Clip(strings.Join(n.Services, ", "), longText) + phrase.AndMore(n.ServiceCount-len(n.Services))},
		{"Reason", n.Reason},
	}
	if n.Dropped > 0 {
		facts = append(facts, fact{"Not sent", phrase.Count(n.Dropped, "earlier notice") + ", while this receiver took none"})
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.text == "" })
}

// slackEscaper is for all text. Slack writes every mention and link between angle brackets.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackMessage(n Notice) any {
	escape := slackEscaper.Replace
	markup := func(text string) object {
		return object{"type": "section", "text": object{"type": "mrkdwn", "text": text, "verbatim": true}}
	}
	mark := map[bool]string{true: ":x:", false: ":white_check_mark:"}[n.Outcome.IsFailure()]
	blocks := []object{markup(mark + " *" + escape(n.Title) + "*")}
	for _, f := range n.facts() {
		blocks = append(blocks, object{"type": "section", "text": object{"type": "plain_text", "text": f.label + ": " + escape(f.text), "emoji": false}})
	}
	if step := n.NextStep; step.Command != "" {
		blocks = append(blocks, markup(fmt.Sprintf("%s\n```%s```", escape(step.Text), escape(step.Command))))
	}
	if n.Link != "" {
		blocks = append(blocks, markup(fmt.Sprintf("<%s|%s>", escape(n.Link), linkText)))
	}
	return object{"text": escape(n.Title), "blocks": blocks, "unfurl_links": false}
}

// teamsMessage is an Adaptive Card for a Workflows URL. A TextRun, unlike a TextBlock or a Fact, is not Markdown,
// and nobody is mentioned unless the card lists them as an entity.
func teamsMessage(n Notice) any {
	line := func(runs ...object) object {
		for _, run := range runs {
			run["type"] = "TextRun"
		}
		return object{"type": "RichTextBlock", "inlines": runs}
	}
	colour := map[bool]string{true: "Attention", false: "Good"}[n.Outcome.IsFailure()]
	body := []object{line(object{"text": n.Title, "weight": "Bolder", "size": "Medium", "color": colour})}
	for _, f := range n.facts() {
		body = append(body, line(object{"text": f.label + ": ", "weight": "Bolder"}, object{"text": f.text}))
	}
	if step := n.NextStep; step.Command != "" {
		body = append(body, line(object{"text": step.Text}), line(object{"text": step.Command, "fontType": "Monospace"}))
	}
	card := object{"type": "AdaptiveCard", "version": "1.4", "fallbackText": n.Title, "body": body}
	if n.Link != "" {
		card["actions"] = []object{{"type": "Action.OpenUrl", "title": linkText, "url": n.Link}}
	}
	return object{"type": "message", "attachments": []object{{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}}}
}

// discordMessage shows facts as code, since Discord has no plain text. Only a backtick could end that.
func discordMessage(n Notice) any {
	const red, green = 0xd1242f, 0x1a7f37
	code := strings.NewReplacer("`", "'", `\`, "＼") // a last backslash would escape the closing backtick
	fields := []object{}
	for _, f := range n.facts() {
		fields = append(fields, object{"name": f.label, "value": "`" + code.Replace(f.text) + "`"})
	}
	if step := n.NextStep; step.Command != "" {
		fields = append(fields, object{"name": "Next step", "value": fmt.Sprintf("%s\n```\n%s\n```", step.Text, step.Command)})
	}
	embed := object{"title": n.Title, "color": map[bool]int{true: red, false: green}[n.Outcome.IsFailure()], "fields": fields}
	if n.Link != "" {
		embed["url"] = n.Link
	}
	return object{"embeds": []object{embed}, "allowed_mentions": object{"parse": []string{}}}
}

// Title heads a commit's notice, as in "Rolled back in prod: 3f2a9c1".
func Title(outcome state.NoticeOutcome, environment, sha string) string {
	what := map[state.NoticeOutcome]string{
		state.NoticeFailed: "Failed", state.NoticeRolledBack: "Rolled back", state.NoticeHeld: "Deletion held",
		state.NoticeHalted: "Rollout halted", state.NoticeRecovered: "Recovered", state.NoticeSucceeded: "Deployed",
	}[outcome]
	return fmt.Sprintf("%s in %s: %s", what, environment, state.Short(sha))
}
