package pap

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The error codes of the protocol, of Operations, and of the OAuth that they use.
const (
	InvalidSession     = "invalid_session"
	SessionEnded       = "session_ended"
	VersionUnsupported = "version_unsupported"
	ExtensionRequired  = "extension_required"
	ApprovalRequired   = "approval_required"
	ApprovalDeclined   = "approval_declined"

	ConversationNotFound   = "conversation_not_found"
	ConversationClosed     = "conversation_closed"
	DirectConversationOpen = "direct_conversation_open"
	RequestIDConflict      = "request_id_conflict"
	InvalidCursor          = "invalid_cursor"
	CursorExpired          = "cursor_expired"
	VersionMismatch        = "version_mismatch"

	UnauthorizedClient      = "unauthorized_client"
	UnsupportedResponseType = "unsupported_response_type"
	InvalidRequestURI       = "invalid_request_uri"
	ServerError             = "server_error"
	InvalidRequest          = "invalid_request"
	InvalidClient           = "invalid_client"
	InvalidGrant            = "invalid_grant"
	InvalidScope            = "invalid_scope"
	InvalidTarget           = "invalid_target"
	InvalidToken            = "invalid_token"
	InsufficientScope       = "insufficient_scope"
	UnsupportedGrantType    = "unsupported_grant_type"
	AuthorizationPending    = "authorization_pending"
	SlowDown                = "slow_down"
	AccessDenied            = "access_denied"
	ExpiredToken            = "expired_token"
	TemporarilyUnavailable  = "temporarily_unavailable"
	InvalidDPoPProof        = "invalid_dpop_proof"
	UseDPoPNonce            = "use_dpop_nonce"
)

// Error is an error response's status and JSON body.
type Error struct {
	Status      int    `json:"-"`
	Code        string `json:"error"`
	Description string `json:"error_description,omitzero"`
	// Extension comes with ExtensionRequired.
	Extension string `json:"extension,omitzero"`
	// Operation comes with ApprovalRequired.
	Operation *Operation `json:"operation,omitzero"`
	// OperationID, Revision, Reason and Alternative come with ApprovalDeclined.
	OperationID string       `json:"operation_id,omitzero"`
	Revision    string       `json:"revision,omitzero"`
	Reason      string       `json:"reason,omitzero"`
	Alternative *Alternative `json:"alternative,omitzero"`
	// ConversationID comes with DirectConversationOpen.
	ConversationID string `json:"conversation_id,omitzero"`
	// ProtocolVersion comes with VersionMismatch.
	ProtocolVersion string `json:"protocol_version,omitzero"`
}

func (e *Error) Error() string {
	text := "HTTP " + strconv.Itoa(e.Status)
	if e.Code != "" {
		text += " " + e.Code
	}
	if e.Description != "" {
		text += ": " + e.Description
	}
	return text
}

// Passing reports whether the status is worth another try later.
func (e *Error) Passing() bool {
	return e.Status >= 500 || e.Status == http.StatusTooManyRequests || e.Status == http.StatusRequestTimeout
}

// Challenge is what WWW-Authenticate says about an access token (7).
type Challenge struct {
	// Error is "" when the request had no token.
	Error            string
	Scopes           []string
	ResourceMetadata string
}

var challengeParameter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)
})

// ParseChallenge gathers the parameters of a response's challenges. A resource
// sends one for each scheme, and puts the error on the one that was used.
func ParseChallenge(h http.Header) Challenge {
	var c Challenge
	for _, m := range challengeParameter().FindAllStringSubmatch(strings.Join(h.Values("WWW-Authenticate"), ", "), -1) {
		switch value := m[2] + m[3]; strings.ToLower(m[1]) {
		case "error":
			c.Error = value
		case "scope":
			c.Scopes = strings.Fields(value)
		case "resource_metadata":
			c.ResourceMetadata = value
		}
	}
	return c
}

// RetryAfter returns how long a response asks us to wait, or zero.
func RetryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
