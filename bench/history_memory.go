package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/store"
)

func init() { registerHelper("history-continue", continueImageRun) }

const (
	imagesPerCall    = 20
	imagesPerMessage = 200
	imageSide        = 256 // pixels of grey noise, so that an image has 64 KiB
)

// historyMemory grows one run, and at two lengths has another process send it a short message.
func historyMemory(ctx context.Context, r *report) error {
	path := filepath.Join(r.dir, "images.db")
	r.table("ONE MORE MESSAGE AFTER", "IMAGES IN ITS REQUEST", "PEAK MIB")
	var peaks []float64
	images := 0
	for _, length := range []int{200, 2000} {
		for ; images < length; images += imagesPerMessage {
			if err := addImages(ctx, path); err != nil {
				return err
			}
		}
		peak, sent, err := measureContinuing(ctx, path)
		if err != nil {
			return err
		}
		r.row(fmt.Sprint(length, " images"), sent, peak)
		peaks = append(peaks, peak)
	}
	ratio := peaks[1] / peaks[0]
	r.check("memory to continue after 2,000 images over that after 200", ratio, "0.8 to 1.2", ratio >= 0.8 && ratio <= 1.2)
	return nil
}

// sendToImageRun opens the store and sends one message to its run.
func sendToImageRun(ctx context.Context, path string, client anthropic.Client) error {
	db, err := store.Open(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	photos := toolcrib.Raw("photos", "Takes photos.", `{"type": "object"}`, takePhotos).ReadOnly()
	crib, err := toolcrib.New(ctx, &toolcrib.Options{Store: db}, photos)
	if err != nil {
		return err
	}
	defer crib.Close()
	run, err := agent.New(client, crib, nil).Send(ctx, "album", "Go on.")
	if err != nil {
		return err
	}
	if run.Status != agent.Done {
		return fmt.Errorf("the run is %s: %s", run.Status, run.Reason)
	}
	return nil
}

func takePhotos(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
	var result toolcrib.Result
	for range imagesPerCall {
		noise := image.NewGray(image.Rect(0, 0, imageSide, imageSide))
		for i := range noise.Pix {
			noise.Pix[i] = byte(rand.Uint32())
		}
		var file bytes.Buffer
		encoder := png.Encoder{CompressionLevel: png.NoCompression}
		if err := encoder.Encode(&file, noise); err != nil {
			return toolcrib.Result{}, err
		}
		result.Content = append(result.Content, toolcrib.Image(file.Bytes()))
	}
	return result, nil
}

// addImages adds imagesPerMessage images to the run. The stand-in model keeps every request, so each use has its own.
func addImages(ctx context.Context, path string) error {
	var script []claudetest.Turn
	for i := range imagesPerMessage / imagesPerCall {
		script = append(script, claudetest.Call("photos", fmt.Sprintf(`{"roll": %d}`, i)))
	}
	model, err := claudetest.Start(append(script, claudetest.Say("Done."))...)
	if err != nil {
		return err
	}
	defer model.Close()
	return sendToImageRun(ctx, path, model.Client())
}

// measureContinuing returns the median peak memory of processes that each send one
// message, and the number of images that their request holds.
func measureContinuing(ctx context.Context, path string) (mib float64, images int, err error) {
	model, err := claudetest.Start()
	if err != nil {
		return 0, 0, err
	}
	defer model.Close()
	model.Respond(func(claudetest.Request) claudetest.Turn { return claudetest.Say("Done.") })
	var peaks []float64
	for range 5 {
		argv := helperArgv("history-continue", path, model.URL)
		out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
		if err != nil {
			return 0, 0, fmt.Errorf("%w: %s", err, out)
		}
		peak, err := strconv.ParseFloat(string(out), 64)
		if err != nil {
			return 0, 0, err
		}
		peaks = append(peaks, peak)
	}
	slices.Sort(peaks)
	return peaks[len(peaks)/2], bytes.Count(model.Requests()[0].Body, []byte(`"image/png"`)), nil
}

// continueImageRun takes the store's path and the stand-in's URL, and prints its own peak memory.
func continueImageRun(args []string) error {
	client := anthropic.NewClient(
		option.WithoutEnvironmentDefaults(),
		option.WithBaseURL(args[1]),
		option.WithAPIKey("bench"),
		option.WithHTTPClient(&http.Client{Transport: &http.Transport{}}),
	)
	if err := sendToImageRun(context.Background(), args[0], client); err != nil {
		return err
	}
	fmt.Print(peakMemory(os.Getpid()))
	return nil
}
