// A front end on @ag-ui/client. For each line ["say", text] it prints its messages; what comes beside them goes to standard error.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const [url, token] = process.argv.slice(2);
const agent = new HttpAgent({ url, headers: { Authorization: `Bearer ${token}` } });
for await (const line of createInterface({ input: process.stdin })) {
  const [method, content] = JSON.parse(line);
  if (method === "say") agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  else agent.setMessages(agent.messages.slice(0, agent.messages.findLastIndex((m) => m.role === "user") + 1));
  let error;
  await agent.runAgent({}, {
    onCustomEvent: ({ event }) => console.error(JSON.stringify(event)),
    onRunErrorEvent: ({ event }) => void (error = event.message),
  }).catch((thrown) => (error = thrown.message));
  console.log(JSON.stringify({ error, messages: agent.messages }));
}
