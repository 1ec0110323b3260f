// Package problem is the error that reaches a user: a stable code for
// programs, and a message that names the cause and the next step.
//
// The code alone decides the HTTP status at the Gateway and the exit status of
// the CLI, so a package that fails needs to know about neither.
package problem

import (
	"errors"
	"fmt"
)

// Code is the stable name of a kind of failure.
type Code string

// The codes of the Gateway API.
const (
	Invalid          Code = "invalid_request"
	NotConfigured    Code = "not_configured"
	Unauthorized     Code = "unauthorized"
	NotPermitted     Code = "not_permitted"
	PresenceRequired Code = "presence_required"
	NotFound         Code = "not_found"
	Conflict         Code = "conflict"
	TooLarge         Code = "too_large"
	Storage          Code = "storage_error"
	Damaged          Code = "memory_damaged"
	Company          Code = "company_error"
	Cancelled        Code = "cancelled"
	StepLimit        Code = "step_limit"
	TokenLimit       Code = "token_limit"
	Internal         Code = "internal_error"

	// DependencyUnavailable says that an agent requires what this Memory or machine lacks.
	DependencyUnavailable Code = "dependency_unavailable"

	Provider              Code = "provider_error"
	ModelUnavailable      Code = "model_unavailable"
	CapabilityUnsupported Code = "capability_unsupported"
	ContextOverflow       Code = "context_overflow"
	ContextLimitUnknown   Code = "context_limit_unknown"
	Tool                  Code = "tool_error"
	Auth                  Code = "auth_error"
	AuthUnavailable       Code = "auth_unavailable"
)

// Error is a failure as the Gateway sends it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Capability names what the model lacks, with CapabilityUnsupported.
	Capability string `json:"capability,omitzero"`

	cause error
}

// New formats an Error as fmt.Errorf does, including %w.
func New(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// From gives err's whole text the code of the first Error in its chain.
func From(err error) *Error {
	out := &Error{Code: Internal, Message: err.Error(), cause: err}
	if e, ok := errors.AsType[*Error](err); ok {
		out.Code, out.Capability = e.Code, e.Capability
	}
	return out
}

// Is reports whether err has the code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}
