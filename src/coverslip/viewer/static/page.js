export const byId = (id) => document.getElementById(id);

// Strings among the children become text, never markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function note(text) {
  byId("notes").append(element("p", {}, text));
}

export async function load(address) {
  const reply = await fetch(address).catch(() => {
    throw new Error("The viewer has stopped. Run `coverslip view` again, and open its new address.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}
