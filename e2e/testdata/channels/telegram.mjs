// Telegram, and the people who use it. Each line of input is [method, params]; each line of output is what came back.
import { createInterface } from "node:readline";
import TelegramServer from "telegram-test-api";

const token = process.argv[2];
const telegram = new TelegramServer({ storeTimeout: 3600 });
const listener = await new Promise((resolve) => {
  const server = telegram.webServer.listen(0, "127.0.0.1", () => resolve(server));
});
telegram.config.apiURL = `http://127.0.0.1:${listener.address().port}`;
console.error(`listening ${telegram.config.apiURL}`);

const person = ({ user, chat = user, type }) => telegram.getClient(token, { userId: user, chatId: chat, type, firstName: `User ${user}` });
const methods = {
  say: (p) => person(p).sendMessage(person(p).makeMessage(p.text, p.more)),
  press: (p) => person(p).sendCallback(person(p).makeCallbackQuery(p.text)),
  unread: async () => telegram.storage.userMessages.filter((update) => !update.isRead).length,
  shown: async () => telegram.storage.botMessages.map((update) => update.message),
};
for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  console.log(JSON.stringify(await methods[method](params)));
}
