package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/company"
)

func accounts(s company.Status) (lines []string) {
	for _, account := range s.Accounts {
		lines = append(lines, account.Label+": signed in, with "+strings.Join(account.Scopes, " "))
	}
	return choose(len(lines) > 0, lines, []string{"signed out"})
}

// calledText is how a company is always named: the name is only its own claim.
func calledText(domain, name string) string {
	return fmt.Sprintf("%s, which calls itself %q", domain, plain.Brief(name, 80))
}

func protocolField(w io.Writer, version string, operations bool) {
	field(w, "Protocol", version+choose(operations, ", with approval of exact terms", "")+"; every check passed")
}

func companyCard(w io.Writer, s company.Status) {
	fmt.Fprintf(w, "%s is %s\n", s.Name, calledText(s.Domain, s.Organization))
	if s.Verified {
		protocolField(w, s.Version, s.Operations)
	}
	if s.Problem != "" {
		field(w, "Problem", s.Problem)
	}
	field(w, "Warning", s.Warnings...)
	held := accounts(s)
	held[0] += choose(!s.SignedIn && s.CanSignIn, "; to sign in: satchel company login "+s.Name, "")
	field(w, "Account", held...)
	var allowed, told []string
	note := func(lines *[]string, set bool, text string) {
		if set {
			*lines = append(*lines, text)
		}
	}
	note(&allowed, len(s.SharesWith) > 0, "the same company and accounts as "+strings.Join(s.SharesWith, ", "))
	note(&allowed, s.ReadOnly, "read-only")
	note(&allowed, len(s.AllowedScopes) > 0, "only the scopes "+strings.Join(s.AllowedScopes, " "))
	note(&allowed, len(s.Proposes) > 0, "asks only about the terms of "+strings.Join(s.Proposes, ", "))
	note(&told, s.Locale != "", "your locale, "+s.Locale)
	note(&told, s.TimeZone != "", "your time zone, "+s.TimeZone)
	note(&told, s.Availability, "whether you are there")
	field(w, "Settings", allowed...)
	field(w, "Is told", told...)
	if s.Conversations > 0 {
		field(w, "Open", fmt.Sprintf("conversations: %d", s.Conversations))
	}
	field(w, "Tools", firstFew(s.Tools)...)
	field(w, "Left out", firstFew(s.Unsupported)...)
}

func companyInspectionCard(w io.Writer, in company.Inspection) {
	fmt.Fprintln(w, calledText(in.Domain, in.Organization))
	protocolField(w, in.Version, in.Operations)
	field(w, "Known as", in.Identifier)
	field(w, "Sign-in", cmp.Or(in.NoSignIn, strings.Join(in.SignInMethods, " or ")))
	var scopes, offers []string
	changes := map[string]string{"none": "changes nothing", "reversible": "changes can be undone", "irreversible": "may change things for good"}
	for _, s := range in.Scopes {
		scopes = append(scopes, plain.Brief(s.Name, 80)+" ("+changes[s.Changes]+")"+choose(s.Description != "", ": "+plain.Quoted(plain.Brief(s.Description, 200)), ""))
	}
	for _, i := range in.Interfaces {
		offers = append(offers, i.Type+" at "+plain.Brief(i.URL, 200)+": "+plain.Quoted(plain.Brief(i.Description, 200)))
	}
	field(w, "Scopes", firstFew(scopes)...)
	field(w, "Offers", firstFew(offers)...)
	field(w, "Left out", firstFew(in.Unsupported)...)
	field(w, "Added as", in.AddedAs...)
	fmt.Fprintln(w, "Only the domain is verified; the rest is what it says of itself.")
}

func firstFew(lines []string) []string {
	const most = 20
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more; --json lists them", len(lines)-most))
}
