# Writes the files of this folder with R and its packages haven and bit64: Rscript make.R
library(haven)
set.seed(1)
n <- 80
age <- c(90, NA, NA, sample(40:89, n - 3, TRUE))
sex <- sample(1:2, n, TRUE)
arm <- rep(1:2, n / 2)
plain <- data.frame(
  id = 1000000 + 1:n,
  y = round(rnorm(n) + (arm == 2) * sex, 2),
  arm = c("Placebo", "Drug")[arm],
  site = rep(c("Köln", "Köln", "Oslo", "Oslo"), n / 4),
  age = age,
  sex = c("male", "female")[replace(sex, 4, NA)],
  seen = as.Date("2020-01-01") + c(NA, sample(900, n - 1))
)
write.csv(plain, "trial.csv", row.names = FALSE)

factors <- transform(plain, arm = factor(arm), age = as.integer(age), id = bit64::as.integer64(id))
factors$sex <- addNA(factor(plain$sex, c("male", "female", "unused"), ordered = TRUE))
factors$seen <- as.POSIXct(format(plain$seen), tz = "Asia/Tokyo")
factors$notes <- I(as.list(1:n))
saveRDS(factors, "factors.rds")

coded <- tibble::as_tibble(plain)
coded$arm <- labelled(as.double(arm), c(Placebo = 1, Drug = 2))
stata <- spss <- coded
stata$sex <- labelled(replace(sex, 4, tagged_na("a")), c(male = 1, female = 2, no = tagged_na("a")))
stata$age <- labelled(replace(age, 2, tagged_na("b")), c("90 or more" = 90))
attr(stata$seen, "format.stata") <- "%tdDD/NN/CCYY"
write_dta(stata, "trial.dta")
saveRDS(stata, "from_stata.rds", version = 2)
spss$sex <- labelled_spss(replace(sex, 4, 9), c(male = 1, female = 2, refused = 9), na_values = 9)
spss$age <- labelled_spss(replace(age, 2, 998), c("90 or more" = 90), na_range = c(997, 999))
write_sav(spss, "trial.sav")
write_sav(spss, "trial.zsav", compress = "zsav")
doctors <- data.frame(name = c("A", "B"))
line <- lm(y ~ age, plain)
twice <- function(x) 2 * x
save(line, spss, twice, doctors, file = "from_spss.RData", compress = "xz")
save(plain, factors, file = "two.rda")

attr(plain$seen, "format.sas") <- "YYMMDDD10"
write_xpt(plain, "trial.xpt")
suppressWarnings(write_sas(plain, "trial.sas7bdat"))
