// Pages work without this. It shows times in the reader's zone, keeps the part with the ID "live" up to date, and sends a form once.
const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function localize() {
  for (const time of document.querySelectorAll("time")) time.textContent = format.format(new Date(time.dateTime));
}

const live = document.getElementById("live");
let shown = live?.innerHTML;
localize();

// What comes in must not move a button under a pointer that is about to press it.
const aiming = () => live.querySelector("button:hover") && Date.now() - moved < 3000;
let moved = 0;
addEventListener("pointermove", () => (moved = Date.now()));

async function refresh() {
  const answer = await fetch(location.pathname);
  if (answer.redirected) return location.reload(); // the session has ended
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const fresh = page.getElementById("live");
  if (fresh.innerHTML === shown || aiming()) return;
  const atEnd = scrollY > 0 && innerHeight + scrollY >= document.body.scrollHeight - 40;
  shown = fresh.innerHTML;
  document.title = page.title;
  live.replaceChildren(...fresh.childNodes);
  localize();
  if (atEnd) scrollTo(0, document.body.scrollHeight);
}

async function poll() {
  document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  setTimeout(poll, document.hidden ? 15000 : 2000);
}

if (live) setTimeout(poll, 1000);

document.getElementById("text")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
});

// The second half of a double click may land on the next page, and on another customer's request.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault());

// A form is not sent again while its answer is on the way. The wait ends, since someone may have stopped the page loading.
let sent = -Infinity;
addEventListener("submit", (event) => (event.timeStamp - sent < 10000 ? event.preventDefault() : (sent = event.timeStamp)));
addEventListener("pageshow", (event) => event.persisted && (sent = -Infinity));

// Reloading the page that shows a new password would replace that password.
if (document.querySelector(".secret")) history.replaceState(null, "", "/staff/customers");
