package gateway

// Words is the body that sends the owner's own words to a company.
type Words struct {
	Text string `json:"text"`
	// Account is for the start of a conversation, which then stays with it.
	Account string `json:"account,omitzero"`
}

func (g *Gateway) listCompanyConversations(r *request) (any, error) {
	return partial(g.Companies.Conversations(r.Context()))
}

func (g *Gateway) getCompanyConversation(r *request) (any, error) {
	return g.Companies.Conversation(r.Context(), r.PathValue("id"))
}

func (g *Gateway) startCompanyConversation(r *request) (any, error) {
	var body Words
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Companies.Start(r.Context(), r.PathValue("name"), body.Account, body.Text, r.actor.ID)
}

// text reads a body of Words that names no account.
func (r *request) text() (string, error) {
	var body struct {
		Text string `json:"text"`
	}
	err := r.decode(&body)
	return body.Text, err
}

func (g *Gateway) sayToCompany(r *request) (any, error) {
	text, err := r.text()
	if err != nil {
		return nil, err
	}
	return g.Companies.Say(r.Context(), r.PathValue("id"), text, r.actor.ID)
}

func (g *Gateway) talkDirectly(r *request) (any, error) {
	text, err := r.text()
	if err != nil {
		return nil, err
	}
	return g.Companies.Direct(r.Context(), r.PathValue("id"), text, r.actor.ID)
}

func (g *Gateway) declineToTalk(r *request) (any, error) {
	return g.Companies.Decline(r.Context(), r.PathValue("id"), r.actor.ID)
}

func (g *Gateway) closeCompanyConversation(r *request) (any, error) {
	return g.Companies.CloseConversation(r.Context(), r.PathValue("id"), r.actor.ID)
}

func (g *Gateway) forgetCompanyConversation(r *request) (any, error) {
	return nil, g.Companies.ForgetConversation(r.PathValue("id"), r.actor.ID)
}
