// The Courier's consent banner and follow buttons. Each tells the widget one attribute.

const [CONSENT, FOLLOW] = ["courier-consent", "courier-follow"];
const banner = document.getElementById("consent");
const all = (selector) => document.querySelectorAll(selector);
const followed = () => JSON.parse(localStorage.getItem(FOLLOW)) ?? {};
const isOn = ({ name, value }) => followed()[name]?.includes(value) ?? false;

function apply() {
  const choice = localStorage.getItem(CONSENT);
  banner.hidden = Boolean(choice);
  if (choice) document.documentElement.dataset.gateformerConsent = choice;
  for (const button of all(".follow")) button.ariaPressed = isOn(button);
  for (const rail of all("gateformer-rail")) {
    if (Object.values(followed()).flat().length === 0) rail.removeAttribute("follow");
    else rail.setAttribute("follow", JSON.stringify(followed()));
  }
}

function toggled({ name, value }) {
  const others = followed()[name]?.filter((each) => each !== value) ?? [];
  return { ...followed(), [name]: isOn({ name, value }) ? others : [...others, value] };
}

addEventListener("click", ({ target }) => {
  if (target.matches("#consent button")) localStorage.setItem(CONSENT, target.value);
  if (target.matches(".follow")) localStorage.setItem(FOLLOW, JSON.stringify(toggled(target)));
  if (target.matches("#consent button, .follow")) apply();
  if (target.id === "choices") {
    banner.hidden = false;
    banner.querySelector("button").focus();
  }
});
addEventListener("pageshow", apply); // after Back, a choice may have changed on another page
addEventListener("storage", ({ key }) => [CONSENT, FOLLOW].includes(key) && apply()); // or tab
apply();
