// The Courier's consent banner. All that it tells the widget is one attribute of <html>.

const KEY = "courier-consent";
const banner = document.getElementById("consent");

function apply() {
  const choice = localStorage.getItem(KEY);
  banner.hidden = Boolean(choice);
  if (choice) document.documentElement.dataset.gateformerConsent = choice;
}

for (const button of banner.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    localStorage.setItem(KEY, button.value);
    apply();
  });
}

document.getElementById("choices").addEventListener("click", () => {
  banner.hidden = false;
  banner.querySelector("button").focus();
});

addEventListener("pageshow", apply); // after Back, the choice may have changed on another page
addEventListener("storage", ({ key }) => key === KEY && apply()); // or in another tab
apply();
