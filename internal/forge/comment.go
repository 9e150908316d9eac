package forge

import (
	"context"
	"fmt"
	"strings"
)

func (c *client) KeepComment(ctx context.Context, comment Comment) error {
	c.mu.Lock()
	author := c.author
	c.mu.Unlock()

	var err error
	if author == "" {
		if author, err = c.driver.self(ctx); err != nil {
			return failed("learn whose token this is", err)
		}
	}
	if err = c.keepComment(ctx, author, comment); err != nil {
		author = "" // the token may be someone else's by now
	}
	c.mu.Lock()
	c.author = author
	c.mu.Unlock()
	return failed(fmt.Sprintf("comment on pull request %d", comment.PullRequest), err)
}

// keepComment finds our comment by its author, since anyone can write the marker. The
// marker must be at the very start, since our other comments quote strangers' text.
func (c *client) keepComment(ctx context.Context, author string, comment Comment) error {
	marker := "<!-- " + comment.Marker + " -->"
	var ours listedComment
	err := eachPage(func(page int) (int, error) {
		comments, next, err := c.driver.comments(ctx, comment.PullRequest, page)
		for _, listed := range comments {
			if strings.EqualFold(listed.author, author) && strings.HasPrefix(listed.body, marker) {
				ours = listed
				return 0, nil
			}
		}
		return next, err
	})
	body := escapeQuickActions(marker + "\n\n" + comment.Body)
	if err != nil || escapeQuickActions(ours.body) == body || (ours.id == 0 && comment.EditOnly) {
		return err
	}
	return c.driver.writeComment(ctx, comment.PullRequest, ours.id, body)
}
