package paptest

import (
	"maps"
	"slices"
)

// Fault is a way in which a Company can misbehave, or be awkward within the rules.
// Those marked "once" pass by themselves.
type Fault string

// Faults in discovery.
const (
	PageForEverything  Fault = "answers poppy.json with a web page"
	WrongDomain        Fault = "claims another domain"
	WrongIssuer        Fault = "names another issuer in the issuer's metadata"
	IssuerDoesNotVouch Fault = "has an issuer that does not list it"
	IssuerRedirects    Fault = "redirects the issuer's metadata"
	IssuerMoves        Fault = "moves to another issuer"
	MetadataDown       Fault = "fails to serve its resource metadata"
	RedirectsToUpload  Fault = "redirects poppy.json to another path"
	RedirectsToHTTP    Fault = "redirects poppy.json to plain HTTP"
	RedirectsForever   Fault = "redirects poppy.json to itself"
	OversizedDocument  Fault = "serves a poppy.json of over 1 MiB"
	RepeatedMember     Fault = "repeats a member of poppy.json"
	OldVersion         Fault = "serves only version 0.3"
	PlainHTTPEndpoint  Fault = "lists a token endpoint on plain HTTP"
)

// Faults in sign-in and tokens.
const (
	ForeignSignInLink   Fault = "gives a sign-in link on another host"
	RefusesSignIn       Fault = "refuses this agent sign-in"
	WrongIssuerInAnswer Fault = "sends the browser back with another iss"
	NoIssuerInAnswer    Fault = "sends the browser back without iss"
	GrantsExtraScope    Fault = "grants a scope that was not asked for"
	GivesNoRefreshToken Fault = "gives no refresh token"
	TokenRedirects      Fault = "redirects token requests"
	DemandsNonce        Fault = "demands a DPoP nonce, once"
	LosesRefreshAnswer  Fault = "loses the answer to a refresh, once"
	RevokesAccount      Fault = "refuses the refresh token"
	RejectsToken        Fault = "refuses a good access token, once"
	RevocationDown      Fault = "fails to revoke"
)

// Faults in the API's reading of orders.
const (
	APIRedirects     Fault = "redirects an API call"
	LosesReadAnswer  Fault = "loses the answer to a read, once"
	EndsSession      Fault = "ends the Session, once"
	EndsEverySession Fault = "ends every Session"
	RefusesSession   Fault = "refuses the Session header"
	AsksForASecond   Fault = "asks for a wait of a second, once"
	AsksForAnHour    Fault = "asks for a wait of an hour, once"
	WrongClock       Fault = "dates its answers five minutes ahead"
)

// Faults in the API's exchange, which is an operation.
const (
	OmitsTerms          Fault = "proposes an operation without terms"
	ChangesTerms        Fault = "raises the price when the approval comes, once"
	RepeatsRevision     Fault = "answers an approval with the same revision"
	DeclinesApproval    Fault = "declines approvals"
	LosesApprovalAnswer Fault = "performs and loses the answer, once"
	StillPerforming     Fault = "performs and answers 503, once"
	ForgetsOperation    Fault = "performs, loses the answer, and then proposes anew"
)

// Faults in conversations and tasks.
const (
	LosesStartAnswer   Fault = "starts a conversation and loses the answer, once"
	LosesMessageAnswer Fault = "accepts a message and loses the answer, once"
	ExpiresCursor      Fault = "says that a cursor has expired, once"
	RepeatsEvents      Fault = "ignores cursors"
	SendsLaterEvents   Fault = "adds events of a later version"
	CutsStream         Fault = "cuts a stream in mid-event, once"
	OversizedEvents    Fault = "answers a read with over 8 MiB"
	NeverAdvances      Fault = "always has more events, and never gives them"
	TampersWithSkill   Fault = "serves a skill that does not match its digest"
	RefersToForeignAPI Fault = "offers another party's API as an alternative"
)

// Faults returns them all.
func Faults() []Fault { return slices.Sorted(maps.Keys(new(Company).faults())) }
