// A front end on the AI SDK. For each line ["say", text] it prints its messages; what comes beside them goes to standard error.
import { createInterface } from "node:readline";
import { AbstractChat, DefaultChatTransport } from "ai";

const [api, token] = process.argv.slice(2);
const state = {
  messages: [],
  status: "ready",
  pushMessage: (message) => state.messages.push(message),
  popMessage: () => state.messages.pop(),
  replaceMessage: (index, message) => (state.messages[index] = message),
  snapshot: (value) => structuredClone(value),
};
const chat = new (class extends AbstractChat {})({
  state,
  transport: new DefaultChatTransport({ api, headers: { Authorization: `Bearer ${token}` } }),
  onData: (part) => console.error(JSON.stringify(part)),
});
for await (const line of createInterface({ input: process.stdin })) {
  const [method, text] = JSON.parse(line);
  await (method === "say" ? chat.sendMessage({ text }) : chat.regenerate());
  console.log(JSON.stringify({ error: chat.error?.message, messages: chat.messages }));
}
