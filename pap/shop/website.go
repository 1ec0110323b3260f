package shop

import (
	"cmp"
	"fmt"
	"html"
	"html/template"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// The shop's accounts. Only the first has an order.
const (
	DemoCustomer = "demo-customer"
	NewCustomer  = "new-customer"
)

const (
	cookieName  = "__Host-customer"
	returnsRule = "Anything delivered can be exchanged within 30 days, and you pay or get back the difference."
)

const signInForm = `<p>This is a demo shop. Its two customers need no password.</p>
<form method="post" action="/sign-in">
<input type="hidden" name="next" value="%s">
<div class="buttons"><button name="account" value="` + DemoCustomer + `">Sign in as the demo customer</button></div>
<p><button name="account" value="` + NewCustomer + `">Sign in as a customer with no orders</button></p>
</form>`

// page fills in a page's markup with values that stay text.
func page(w http.ResponseWriter, title, markup, value string) {
	company.WritePage(w, http.StatusOK, Name, title, template.HTML(fmt.Sprintf(markup, html.EscapeString(value))))
}

// customer is where a real shop would check its own session cookie. It never
// takes a joined browser for the customer, or an agent could consent for itself.
func (s *Shop) customer(w http.ResponseWriter, r *http.Request) (string, bool) {
	for _, account := range []string{DemoCustomer, NewCustomer} {
		if cookie, err := r.Cookie(cookieName); err == nil && cookie.Value == s.cookie+account {
			return account, true
		}
	}
	page(w, "Sign in to "+Name, signInForm, r.URL.RequestURI()[1:])
	return "", false
}

func (s *Shop) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: s.cookie + cmp.Or(r.PostFormValue("account"), DemoCustomer), Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, s.origin+"/"+r.PostFormValue("next"), http.StatusSeeOther) // which cannot lead off the site
}

// home shows an agent's browser what its Session may see.
func (s *Shop) home(w http.ResponseWriter, r *http.Request) {
	visitor, err := s.Company.Visitor(r)
	markup := `<p>%s</p><p><a href="/returns">Returns</a> · <a href="/connections">Your connected agents</a></p>`
	text := "We sell three jackets, none of them real."
	switch {
	case err != nil:
		company.WriteError(w, err)
		return
	case visitor == nil:
	case visitor.Require(ReadOrders) != nil:
		text += " Your agent has joined. To see orders, it needs the scope " + ReadOrders + "."
	default:
		text += " " + describeOrders(s.ordersOf(visitor.Account))
		markup += exchangeForm
	}
	page(w, "Welcome", markup, text)
}

const exchangeForm = `<form method="post" action="/exchange">
<input type="hidden" name="replacement_sku" value="summit-down-m">
<div class="buttons"><button>Exchange it for the Summit Down jacket</button></div>
</form>`

// exchangeOnPage is the exchange of the shop's one item, for a browser that has joined a Session.
func (s *Shop) exchangeOnPage(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 4096)
	visitor, err := s.Company.Visitor(r)
	if visitor == nil {
		company.WriteError(w, cmp.Or[error](err, &pap.Error{Status: http.StatusForbidden, Code: pap.AccessDenied, Description: "this browser has joined no Session"}))
		return
	}
	arguments, err := json.Marshal(exchangeArguments{OrderID: orderID, exchangeRequest: exchangeRequest{ItemID: itemID, ReplacementSKU: r.PostFormValue("replacement_sku")}})
	if err != nil {
		company.WriteError(w, &pap.Error{Status: http.StatusBadRequest, Code: pap.InvalidRequest, Description: "replacement_sku is not UTF-8"})
		return
	}
	if _, done := s.Company.CallFromPage(w, r, *visitor, exchangeTool, arguments); done {
		page(w, "Exchanged", "<p>%s</p>", describeOrders(s.ordersOf(visitor.Account)))
	}
}

func returns(w http.ResponseWriter, _ *http.Request) { page(w, "Returns", "<p>%s</p>", returnsRule) }
